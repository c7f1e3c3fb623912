"""The table of two runs' steps."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QRect, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from peteos.trace import Step, StepPair
from workbench import theme
from workbench.widgets.format import plain_tip
from workbench.widgets.items import TOP, Index
from workbench.widgets.line import Text, paint_line

_LOOKS = {
    "model": ("model", "muted"),
    "system": ("file", "muted"),
    "message": ("user", "accent"),
    "reply": ("model", "model"),
    "call": ("tool", "tool"),
    "result": ("result", "muted"),
    "outcome": ("ok", "ok"),
}
_TITLES = {"model": "Model", "system": "System prompt", "reply": "Reply", "result": "Result"}
_OUTCOMES = {"ok": "Answer", "error": "Gave up", "cancelled": "Stopped", "timeout": "Timed out"}
_MARKS = {"same": "", "different": "differs", "setup": "setup", "pending": "not yet"}
_MOST_INDENTS = 8


def title_of(step: Step) -> str:
    if step.kind == "outcome":
        return _OUTCOMES.get(step.name, "Failed")
    return step.name if step.kind == "call" else _TITLES.get(step.kind, step.name.capitalize())


class PairsModel(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.pairs: list[StepPair] = []
        self.first = -1

    def show(self, pairs: list[StepPair], first: int) -> None:
        self.beginResetModel()
        self.pairs, self.first = pairs, first
        self.endResetModel()

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.pairs)

    def columnCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else 3

    def step(self, index: Index) -> Step | None:
        pair = self.pairs[index.row()]
        return (pair.left or pair.right, pair.left, pair.right)[index.column()]

    def mark(self, row: int) -> str:
        return "diverges" if row == self.first else _MARKS[self.pairs[row].match]

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not index.isValid() or role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        if index.column() == 0:
            text = f"{self.pairs[index.row()].number or ''} {self.mark(index.row())}".strip()
        else:
            text = f"{title_of(step)}: {step.preview}" if (step := self.step(index)) else ""
        return text if role == Qt.ItemDataRole.DisplayRole else plain_tip(text)


class _Delegate(QStyledItemDelegate):
    def __init__(self, model: PairsModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model, row, rect = self._model, index.row(), option.rect
        pair, first = model.pairs[row], row == model.first
        begins = not row or model.pairs[row - 1].number != pair.number
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected and index.column():
            painter.fillRect(rect, theme.color("selection"))
        elif pair.match == "different":
            painter.fillRect(rect, theme.color("error_wash" if first else "warning_wash"))
        if first or (begins and row):
            line = QRect(rect.left(), rect.top(), rect.width(), 2 if first else 1)
            painter.fillRect(line, theme.color("error" if first else "border"))
        room = rect.adjusted(8, 0, -8, 0)
        if index.column() == 0:
            tint = "error" if first else "muted" if pair.match == "pending" else "warning"
            number = Text(str(pair.number) if begins and pair.number else "", "muted", "bold")
            paint_line(painter, room, option.font, [number], [Text(model.mark(row), tint, "small")])
        else:
            painter.fillRect(QRect(rect.left(), rect.top(), 1, rect.height()), theme.color("border"))
            if step := model.step(index):
                self._paint_step(painter, room, option, pair, step)
        painter.restore()

    def _paint_step(
        self, painter: QPainter, room: QRect, option: QStyleOptionViewItem, pair: StepPair, step: Step
    ) -> None:
        room.adjust(16 * min(pair.depth, _MOST_INDENTS), 0, 0, 0)
        look = ("error", "error") if step.kind == "outcome" and step.name != "ok" else _LOOKS[step.kind]
        theme.icon(*look).paint(painter, QRect(room.left(), room.center().y() - 6, 14, 14))
        title = title_of(step)
        if pair.agent and step.kind in ("message", "outcome", "system", "model"):
            title = f"{pair.agent} · {title}"
        said = Text(step.preview, "muted" if pair.match == "same" else "text")
        note = Text("" if step.span else "inherited", "muted", "small")
        paint_line(painter, room.adjusted(20, 0, 0, 0), option.font, [Text(title, face="bold"), said], [note])


class PairsTable(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Steps of both runs")
        self.steps = PairsModel(self)
        self.setModel(self.steps)
        self.setItemDelegate(_Delegate(self.steps))
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.gutter = self.fontMetrics().horizontalAdvance("0000 diverges") + 12
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().height() + 9)
        columns.hide()
        columns.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        columns.resizeSection(0, self.gutter)
