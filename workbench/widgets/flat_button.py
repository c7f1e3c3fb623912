"""A button with a word on it, for a panel's bar."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton

from workbench import theme


def flat_button(text: str, icon: str = "", tip: str = "", *, checkable: bool = False) -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setText(text)
    button.setToolTip(tip)
    button.setCheckable(checkable)
    if icon:
        button.setIcon(theme.icon(icon))
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button
