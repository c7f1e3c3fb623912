"""What the dialogs that wait for the user have in common."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QHBoxLayout, QMainWindow, QMessageBox, QVBoxLayout, QWidget
from shiboken6 import isValid

T = TypeVar("T")


def while_alive(widget: QWidget, take: Callable[[T], object]) -> Callable[[T], object]:
    """For an answer that may come after the widget was closed."""
    return lambda answer: take(answer) if isValid(widget) else None


def confirmation(
    parent: QWidget, title: str, question: str, verb: str, then: Callable[[], object]
) -> QMessageBox:
    """Asks before something is lost, with Cancel as the default. It is not yet shown."""
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle(title)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(question)
    box.addButton(verb, QMessageBox.ButtonRole.DestructiveRole).clicked.connect(lambda: then())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    return box


def make_unobtrusive(dialog: QWidget, title: str) -> None:
    """For a dialog that a run brings up: it takes no focus, and does not keep the program alive."""
    dialog.setWindowTitle(title)
    dialog.setAccessibleName(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
    dialog.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)


def request_layout(
    dialog: QWidget, mark: QWidget, above: QWidget, below: QWidget, count: QWidget
) -> QVBoxLayout:
    """Give the dialog a column that starts with an icon, two lines, and how many more requests wait."""
    names = QVBoxLayout()
    names.setSpacing(0)
    names.addWidget(above)
    names.addWidget(below)
    heading = QHBoxLayout()
    heading.setSpacing(12)
    heading.addWidget(mark)
    heading.addLayout(names, 1)
    heading.addWidget(count, 0, Qt.AlignmentFlag.AlignTop)
    layout = QVBoxLayout(dialog)
    layout.setContentsMargins(16, 16, 16, 16)
    layout.setSpacing(8)
    layout.addLayout(heading)
    return layout


def stand_aside(dialog: QWidget) -> None:
    """Start at the window's right edge, which leaves the conversation readable."""
    if (parent := dialog.parentWidget()) and not dialog.testAttribute(Qt.WidgetAttribute.WA_Moved):
        area = parent.window().geometry().intersected(parent.screen().availableGeometry())
        if area.width() > dialog.width() + 16:
            top = area.top() + max(area.height() - dialog.height(), 0) // 2
            dialog.move(area.right() - dialog.width() - 12, top)


def stand_beside_centre(dialog: QWidget) -> None:
    """Start within the docks to the right of the conversation, where they have about the room."""
    window = dialog.parentWidget()
    if isinstance(window, QMainWindow) and not dialog.testAttribute(Qt.WidgetAttribute.WA_Moved):
        centre, least = (window.centralWidget() or window).geometry(), dialog.minimumSizeHint()
        room = QRect(centre.topRight(), QPoint(window.width(), centre.bottom())).adjusted(3, 0, -4, 0)
        room.translate(window.geometry().topLeft())
        if room.width() >= least.width() and window.screen().availableGeometry().contains(room):
            title_bar = window.geometry().top() - window.frameGeometry().top()
            dialog.resize(dialog.size().boundedTo(room.size() - QSize(0, title_bar + 4)).expandedTo(least))
            dialog.move(room.topLeft())
    stand_aside(dialog)


def add_shortcut(
    dialog: QWidget, keys: str, act: Callable[[], object], *, anywhere: bool = False, name: str = ""
) -> str:
    """Works while the dialog shows; with `anywhere`, in any window. Returns the keys, for a tooltip.

    With a `name`, Help lists it.
    """
    shortcut = QShortcut(QKeySequence(keys), dialog)
    shortcut.setWhatsThis(name)
    shortcut.setAutoRepeat(False)
    if anywhere:
        shortcut.setContext(Qt.ShortcutContext.ApplicationShortcut)
    shortcut.activated.connect(act)
    return shortcut.key().toString(QKeySequence.SequenceFormat.NativeText)


def more_waiting(requests: int) -> str:
    return f"{requests - 1:,} more waiting" if requests > 1 else ""
