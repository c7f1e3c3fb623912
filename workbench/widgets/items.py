"""What the models, delegates and views of lists and trees share."""

from collections.abc import Callable

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QKeySequence, QPainter, QShortcut
from PySide6.QtWidgets import QStyle, QStyleOptionViewItem, QWidget

from workbench import theme

Index = QModelIndex | QPersistentModelIndex
TOP = QModelIndex()
"""The parent of the top-level rows."""


def paint_highlight(painter: QPainter, option: QStyleOptionViewItem, *, hover: bool = False) -> None:
    """Fill a row that is selected, and with `hover` also the one under the mouse."""
    if option.state & QStyle.StateFlag.State_Selected:
        painter.fillRect(option.rect, theme.color("selection"))
    elif hover and option.state & QStyle.StateFlag.State_MouseOver:
        painter.fillRect(option.rect, theme.color("hover"))


def on_enter(view: QWidget, act: Callable[[], object]) -> None:
    """In place of `activated`, which some desktops send on one click, and macOS not on Return."""
    for key in ("Return", "Enter"):
        QShortcut(QKeySequence(key), view, context=Qt.ShortcutContext.WidgetShortcut).activated.connect(act)
