"""Buttons with no frame, for a panel's bar."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QToolButton

from workbench import theme


def icon_button(
    icon: str, label: str, on_click: Callable[[], object], *, tint: str = "text", size: int = 16
) -> QToolButton:
    """`label` is its tooltip and accessible name."""
    button = QToolButton(autoRaise=True)
    button.setIcon(theme.icon(icon, tint))
    button.setIconSize(QSize(size, size))
    button.setToolTip(label)
    button.setAccessibleName(label)
    button.clicked.connect(lambda: on_click())
    return button


def flat_button(text: str, icon: str = "", tip: str = "", *, checkable: bool = False) -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setText(text)
    button.setToolTip(tip)
    button.setCheckable(checkable)
    if icon:
        button.setIcon(theme.icon(icon))
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button
