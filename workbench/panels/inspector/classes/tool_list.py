"""Tools as rows of two lines: the name and state, then the start of the description."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractListModel, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from peteos.debug import ToolReport
from workbench.widgets.format import one_line, plain_tip
from workbench.widgets.items import TOP, Index, paint_highlight
from workbench.widgets.line import Text, paint_line

_Role = Qt.ItemDataRole


def heading(tool: ToolReport) -> tuple[list[Text], list[Text]]:
    name = Text(tool.name, "tool" if tool.state.offered else "muted", "mono bold")
    return [name], [Text(tool.state.label, tool.state.tone, "small")]


def summary(tool: ToolReport) -> Text:
    if tool.problem:
        return Text("Cannot be a tool: open it to see why", "error", "small")
    if not tool.description.strip():
        return Text("No description", "warning", "small")
    return Text(one_line(tool.description), "muted", "small")


class ToolsModel(QAbstractListModel):
    tools: Sequence[ToolReport] = ()

    def set_tools(self, tools: Sequence[ToolReport]) -> None:
        if [tool.name for tool in tools] != [tool.name for tool in self.tools]:
            self.beginResetModel()
            self.tools = tools
            self.endResetModel()
        elif tools and tools != self.tools:
            self.tools = tools
            self.dataChanged.emit(self.index(0), self.index(len(tools) - 1))

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.tools)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        if not index.isValid():
            return None
        tool = self.tools[index.row()]
        if role == _Role.DisplayRole:
            return f"{tool.name}, {tool.state.label}"
        if role == _Role.ToolTipRole:
            return plain_tip(f"{tool.name}, {tool.state.label}\n{tool.problem or tool.description}")
        return None


class ToolDelegate(QStyledItemDelegate):
    def __init__(self, model: ToolsModel) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, 2 * option.fontMetrics.height() + 10)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        tool = self._model.tools[index.row()]
        painter.save()
        paint_highlight(painter, option, hover=True)
        line = option.rect.adjusted(10, 4, -10, 0)
        line.setHeight(option.fontMetrics.height() + 1)
        paint_line(painter, line, option.font, *heading(tool))
        paint_line(painter, line.translated(0, line.height()), option.font, [summary(tool)])
        painter.restore()
