"""A headerless tree whose rows are a name followed by a muted note."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeView

from workbench import theme
from workbench.widgets.focus import select_on_key
from workbench.widgets.items import Index

NOTE_ROLE = Qt.ItemDataRole.UserRole + 1


class NotedTree(QTreeView):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setHeaderHidden(True)
        self.setEditTriggers(QTreeView.EditTrigger.NoEditTriggers)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setIconSize(QSize(14, 14))
        self.setItemDelegate(_NoteDelegate(self))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        select_on_key(self, event)


class _NoteDelegate(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if not (note := index.data(NOTE_ROLE)):
            return
        item = QStyleOptionViewItem(option)
        self.initStyleOption(item, index)
        room = item.widget.style().subElementRect(QStyle.SubElement.SE_ItemViewItemText, item, item.widget)
        room.adjust(item.fontMetrics.horizontalAdvance(item.text) + 10, 0, -4, 0)
        if room.width() > 3 * item.fontMetrics.averageCharWidth():
            painter.save()
            painter.setPen(theme.color("muted"))
            shown = item.fontMetrics.elidedText(note, Qt.TextElideMode.ElideRight, room.width())
            painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, shown)
            painter.restore()
