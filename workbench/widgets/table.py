"""Tables of plain text whose rows have ids, and a panel that is a bar above one."""

from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from workbench.widgets.empty import EmptyHint
from workbench.widgets.focus import select_on_key
from workbench.widgets.format import one_line, plain_tip
from workbench.widgets.layouts import hbox, vbox

_ID = Qt.ItemDataRole.UserRole


def table_row(id: str, texts: Sequence[str]) -> QTreeWidgetItem:
    item = QTreeWidgetItem()
    item.setData(0, _ID, id)
    write_row(item, texts)
    return item


def write_row(item: QTreeWidgetItem, texts: Sequence[str]) -> None:
    for column, text in enumerate(texts):
        item.setText(column, one_line(text))
        item.setToolTip(column, plain_tip(text))


def id_of(item: QTreeWidgetItem | None) -> str:
    return str(item.data(0, _ID)) if item else ""


class FlatTable(QTreeWidget):
    """The style sheet knows it by this name."""

    def __init__(self, name: str, widths: dict[str, int]) -> None:
        """`widths` are by column title, in characters. The last column takes the rest."""
        super().__init__()
        self.setAccessibleName(name)
        self.setHeaderLabels(list(widths))
        self.setUniformRowHeights(True)
        for column, width in enumerate(widths.values()):
            self.setColumnWidth(column, width * self.fontMetrics().horizontalAdvance("0"))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        super().keyPressEvent(event)
        select_on_key(self, event)


class TablePanel(QWidget):
    def __init__(self, name: str, widths: dict[str, int], hint: str) -> None:
        """`hint` stands in for the table while it is empty."""
        super().__init__()
        self.setAccessibleName(name)
        self.table = table = FlatTable(f"{name} list", widths)
        table.setRootIsDecorated(False)
        table.setFrameShape(QTreeWidget.Shape.NoFrame)
        table.hide()
        self.hint = EmptyHint(hint)
        self.hint.setMargin(4)
        self.bar = hbox(margins=(6, 2, 6, 2), spacing=4)
        vbox(self.bar, (table, 1), (self.hint, 1), on=self, margins=0, spacing=0)

    @property
    def chosen(self) -> str:
        return id_of(next(iter(self.table.selectedItems()), None))

    def fill(self, rows: list[QTreeWidgetItem]) -> None:
        """The chosen row and the scroll position stay."""
        table, chosen, scrolled = self.table, self.chosen, self.table.verticalScrollBar().value()
        with QSignalBlocker(table):
            table.clear()
            table.addTopLevelItems(rows)
            for row in rows:
                if id_of(row) == chosen:
                    table.setCurrentItem(row)
        table.doItemsLayout()
        table.verticalScrollBar().setValue(scrolled)
        table.setVisible(bool(rows))
        self.hint.setVisible(not rows)
