"""Where the keyboard goes. Tab visits widgets as they stand, whenever they were made."""

from collections.abc import Iterator
from functools import cmp_to_key

from PySide6.QtCore import QItemSelectionModel, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QWidget

_Flag = QItemSelectionModel.SelectionFlag


def tab_stops(widget: QWidget) -> Iterator[QWidget]:
    """Those within the widget that are enabled, row by row."""
    if widget.isEnabled():
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and not widget.focusProxy():
            yield widget
        for child in sorted(shown_children(widget), key=cmp_to_key(_reading_order)):
            yield from tab_stops(child)


def shown_children(widget: QWidget) -> list[QWidget]:
    children = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    return [child for child in children if child.isVisible() and not child.isWindow()]


def _reading_order(one: QWidget, other: QWidget) -> int:
    in_a_row = one.y() <= other.geometry().bottom() and other.y() <= one.geometry().bottom()
    return one.x() - other.x() if in_a_row else one.y() - other.y()


def select_on_key(view: QAbstractItemView, event: QKeyEvent) -> None:
    """Focus makes the first row current without selecting it, and in a list of one no arrow then would."""
    moves = Qt.Key.Key_Home <= event.key() <= Qt.Key.Key_PageDown
    if moves and not view.selectionModel().hasSelection() and view.currentIndex().isValid():
        view.selectionModel().setCurrentIndex(view.currentIndex(), _Flag.ClearAndSelect | _Flag.Rows)
