"""Puts a dialog that waits for the user where it does not cover what it is about."""

from PySide6.QtCore import QPoint, QRect
from PySide6.QtWidgets import QMainWindow, QWidget

_PLACED_FOR, _WANTED = "placedFor", "wantedSize"


def stand_beside_centre(dialog: QWidget, *, tall: bool = False) -> None:
    """Start within the docks to the right of the conversation, or else at the window's right edge.

    A `tall` dialog also covers the docks below. Where the user has put one holds until the window changes.
    """
    window = dialog.parentWidget()
    if window is None or dialog.property(_PLACED_FOR) == window.geometry():
        return
    dialog.setProperty(_PLACED_FOR, window.geometry())
    if dialog.property(_WANTED) is None:
        dialog.setProperty(_WANTED, dialog.size())
    wanted, least = dialog.property(_WANTED), dialog.minimumSizeHint()
    centre = (isinstance(window, QMainWindow) and window.centralWidget()) or window
    corner = QPoint(window.width() - 4, window.height() - 4 if tall else centre.geometry().bottom())
    room = QRect(centre.geometry().topRight() + QPoint(1, 0), corner).translated(window.geometry().topLeft())
    if centre is not window and room.width() >= least.width() and _in_sight(window).contains(room):
        room.adjust(1, _title_bar(window), 0, -4)
        dialog.setGeometry(QRect(room.topLeft(), wanted.boundedTo(room.size()).expandedTo(least)))
    elif (area := _in_sight(window)).width() > dialog.width() + 16:
        top = area.top() + max(area.height() - dialog.height(), 0) // 2
        dialog.move(area.right() - dialog.width() - 12, top)


def shrink_into_corner(dialog: QWidget) -> None:
    """Become as low as can be, at the window's bottom right, which is below the Inspector."""
    if (window := dialog.parentWidget()) and (layout := dialog.layout()):
        layout.activate()
        dialog.resize(dialog.width(), layout.totalMinimumHeightForWidth(dialog.width()))
        frame = QPoint(dialog.width() + 4, dialog.height() + _title_bar(window) + 4)
        dialog.move(_in_sight(window).bottomRight() - frame)


def _in_sight(window: QWidget) -> QRect:
    return window.geometry().intersected(window.screen().availableGeometry())


def _title_bar(window: QWidget) -> int:
    return window.geometry().top() - window.frameGeometry().top()
