"""The top-level runs, newest first."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QListView,
    QStackedLayout,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from peteos.trace import Span
from workbench import theme
from workbench.state import Selection, Workspace
from workbench.state.objects import objects_of
from workbench.state.subject import look_of, selection_of
from workbench.widgets.empty import EmptyHint
from workbench.widgets.format import clock, one_line, plain_tip, took
from workbench.widgets.line import Text, paint_line
from workbench.widgets.listen import listen
from workbench.widgets.spending import spent

PAGE = 200
Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()


class RunsModel(QAbstractListModel):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        super().__init__(parent)
        self.workspace = workspace
        self.objects = objects_of(workspace)
        self.runs = workspace.trace.runs(limit=PAGE)
        self._has_older = len(self.runs) == PAGE

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.runs)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if not index.isValid() or role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        run = self.runs[index.row()]
        facts = [self.objects.name(run.object), look_of(self.workspace, run).label, took(run)]
        if role == Qt.ItemDataRole.DisplayRole:
            return " · ".join(filter(None, [*facts, one_line(run.preview)]))
        return plain_tip(
            " · ".join(filter(None, [*facts, clock(run.start_ns), spent(self.workspace, run)]))
            + f"\n{run.preview}"
        )

    def canFetchMore(self, parent: Index) -> bool:
        return self._has_older and not parent.isValid()

    def fetchMore(self, parent: Index) -> None:
        if self.canFetchMore(parent):
            older = self.workspace.trace.runs(before=self.runs[-1].number, limit=PAGE)
            self._has_older = len(older) == PAGE
            self._insert(len(self.runs), older)

    def refresh(self) -> None:
        trace = self.workspace.trace
        for row, run in enumerate(self.runs):
            if run.end_ns is None and (now := trace.run(run.id)) and now != run:
                self.runs[row] = now
                self.dataChanged.emit(self.index(row), self.index(row))
        known = self.runs[0].number if self.runs else 0
        if not any(run.number > known for run in trace.runs(limit=1)):
            return
        newer = [run for run in trace.runs(limit=PAGE) if run.number > known]
        if len(newer) == PAGE:
            # More may lie between these and the loaded ones, which are fetched again on the way down.
            self.beginResetModel()
            self.runs, self._has_older = newer, True
            self.endResetModel()
        else:
            self._insert(0, newer)

    def _insert(self, row: int, runs: list[Span]) -> None:
        if runs:
            self.beginInsertRows(_ROOT, row, row + len(runs) - 1)
            self.runs[row:row] = runs
            self.endInsertRows()


class _Delegate(QStyledItemDelegate):
    def __init__(self, model: RunsModel) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(80, 2 * option.fontMetrics.height() + 14)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        run = self._model.runs[index.row()]
        look = look_of(self._model.workspace, run)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, theme.color("selection"))
        line = option.rect.adjusted(30, 6, -8, 0)
        line.setHeight(option.fontMetrics.height())
        theme.icon(look.icon, look.tint).paint(painter, QRect(8, line.center().y() - 7, 16, 16))
        name = Text(self._model.objects.name(run.object), face="bold")
        status = Text("" if run.status == "ok" else look.label, look.tint, "small")
        paint_line(painter, line, option.font, [name], [status, Text(took(run), "muted", "small")])
        paint_line(painter, line.translated(0, line.height() + 2), option.font, [Text(run.preview, "muted")])
        painter.restore()


class RunsPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setAccessibleName("Runs")
        self._workspace = workspace
        self._syncing = False
        self.model = RunsModel(workspace, self)
        self.view = QListView(uniformItemSizes=True)
        self.view.setAccessibleName("Runs, newest first")
        self.view.setModel(self.model)
        self.view.setItemDelegate(_Delegate(self.model))
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.selectionModel().selectionChanged.connect(self._choose)
        self.view.clicked.connect(self._choose)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(EmptyHint("Send a prompt, and its run is listed here."))
        self._pages.addWidget(self.view)
        listen(self, workspace.stored, self._refresh)
        listen(self, workspace.selection_changed, self._mark)
        self._refresh()

    def _refresh(self) -> None:
        bar = self.view.verticalScrollBar()
        top = self.model.runs[bar.value()] if bar.value() else None
        self.model.refresh()
        self._pages.setCurrentIndex(bool(self.model.runs))
        if top and (row := self._row_of(top.id)) not in (-1, bar.value()):
            self.view.scrollTo(self.model.index(row), QListView.ScrollHint.PositionAtTop)
        if not self.view.selectionModel().hasSelection():
            self._mark(self._workspace.selection)

    def _row_of(self, run: str) -> int:
        return next((row for row, listed in enumerate(self.model.runs) if listed.id == run), -1)

    def _choose(self) -> None:
        if not self._syncing and (chosen := self.view.selectedIndexes()):
            self._workspace.select(selection_of(self._workspace, self.model.runs[chosen[0].row()]))

    def _mark(self, selection: Selection) -> None:
        run = self._workspace.trace.run(selection.run)
        self._syncing = True
        self.view.setCurrentIndex(self.model.index(self._row_of(run.root) if run else -1))
        self._syncing = False
