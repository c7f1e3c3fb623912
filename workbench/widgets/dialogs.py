"""What the dialogs that wait for the user have in common."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

T = TypeVar("T")


def while_alive(widget: QWidget, take: Callable[[T], object]) -> Callable[[T], object]:
    """For an answer that may come after the widget was closed."""
    return lambda answer: take(answer) if isValid(widget) else None


def stand_aside(dialog: QWidget) -> None:
    """Start at the window's right edge, which leaves the conversation readable."""
    if (parent := dialog.parentWidget()) and not dialog.testAttribute(Qt.WidgetAttribute.WA_Moved):
        area = parent.window().geometry().intersected(parent.screen().availableGeometry())
        if area.width() > dialog.width() + 16:
            top = area.top() + max(area.height() - dialog.height(), 0) // 2
            dialog.move(area.right() - dialog.width() - 12, top)


def add_shortcut(dialog: QWidget, keys: str, act: Callable[[], object], *, anywhere: bool = False) -> str:
    """Works while the dialog shows; with `anywhere`, in any window. Returns the keys, for a tooltip."""
    shortcut = QShortcut(QKeySequence(keys), dialog)
    shortcut.setAutoRepeat(False)
    if anywhere:
        shortcut.setContext(Qt.ShortcutContext.ApplicationShortcut)
    shortcut.activated.connect(act)
    return shortcut.key().toString(QKeySequence.SequenceFormat.NativeText)


def more_waiting(requests: int) -> str:
    return f"{requests - 1:,} more waiting" if requests > 1 else ""
