"""Two runs side by side, above the whole texts of the chosen step."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable

from PySide6.QtCore import QModelIndex, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSplitter, QStackedLayout, QWidget

from peteos.trace import Comparison, Span, StepPair, Trace, TraceError, compare_runs, whole_text
from workbench.host.turns import Turn
from workbench.panels.compare.choices import Choice
from workbench.panels.compare.pairs import PairsTable, title_of
from workbench.state import Workspace
from workbench.state.objects import objects_of
from workbench.state.text_diff import Piece, diff
from workbench.widgets.buttons import icon_button
from workbench.widgets.diff_view import DiffView
from workbench.widgets.empty import EmptyHint
from workbench.widgets.format import clock, counted, dotted, pretty
from workbench.widgets.layouts import hbox, vbox
from workbench.widgets.line import Line, Text
from workbench.widgets.listen import listen
from workbench.widgets.reader import Reader

_HINT = "Choose two runs above, or select two in Runs and choose Compare runs from their menu."
_FOLLOW_SECONDS = 0.25


def _differences(trace: Trace, pair: StepPair) -> list[Piece]:
    left, right = (pretty(whole_text(trace, step))[0] if step else "" for step in (pair.left, pair.right))
    return diff(left, right)


def _verdict(found: Comparison) -> list[Text]:
    if not found.differences:
        setup = any(pair.match == "setup" for pair in found.pairs)
        same = "No divergence" if found.finished else "No divergence so far"
        return [Text(same, "ok", "bold"), Text("though their setup differs" if setup else "", "muted")]
    pair = found.pairs[found.differences[0]]
    step = pair.left or pair.right
    assert step
    what = {"call": f"the call of {step.name}", "result": f"the result of {step.name}"}
    return [
        Text(f"First divergence at {f'step {pair.number}' if pair.number else 'the end'}", "error", "bold"),
        Text(what.get(step.kind, title_of(step).lower()) + (f", in {pair.agent}" if pair.agent else "")),
        Text(f"{counted(len(found.differences), 'difference')} in all", "muted"),
    ]


class TwoRunsPage(QWidget):
    opened = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.comparison: Comparison | None = None
        self.left, self.right = Choice("Left run"), Choice("Right run")
        self.verdict, self.hint, self.table = Line(), EmptyHint(_HINT), PairsTable()
        self.texts = DiffView(), DiffView()
        self.previous = icon_button("chevron-up", "Previous difference", lambda: self._jump(back=True))
        self.next = icon_button("chevron-down", "Next difference", lambda: self._jump(back=False))
        self._reader, self._text_reader = Reader(workspace, self), Reader(workspace, self)
        self._later = Turn(self._follow, self)
        self._pages = QStackedLayout()
        self._lay_out()
        for choice in (self.left, self.right):
            choice.setPlaceholderText("Choose a run")
            choice.currentIndexChanged.connect(self._begin)
        self.table.selectionModel().currentRowChanged.connect(self._read_texts)
        self.table.activated.connect(self._open)
        listen(self, workspace.stored, self._on_stored)
        listen(self, workspace.replaced, lambda: self.compare(self.left.chosen, self.right.chosen))

    def _lay_out(self) -> None:
        gutter, below, found = self.table.gutter, QWidget(), QWidget()
        for view, side in zip(self.texts, ("left", "right"), strict=True):
            view.setAccessibleName(f"The step in the {side} run")
        hbox(*self.texts, on=below, margins=(gutter, 0, 0, 0), spacing=1)
        splitter = QSplitter(Qt.Orientation.Vertical, handleWidth=1)
        splitter.addWidget(self.table)
        splitter.addWidget(below)
        splitter.setSizes([700, 260])
        bar = hbox((self.verdict, 1), self.previous, self.next, margins=(10, 0, 6, 2))
        vbox(bar, (splitter, 1), on=found, margins=0, spacing=0)
        self._pages.addWidget(self.hint)
        self._pages.addWidget(found)
        choices = hbox((self.left, 1), (self.right, 1), margins=(gutter, 6, 6, 4), spacing=6)
        vbox(choices, (self._pages, 1), on=self, margins=0, spacing=0)

    def compare(self, left: str, right: str) -> None:
        self._list(left, right)
        self._begin()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._later.ask()

    def _on_stored(self) -> None:
        if self.isVisible():
            self._later.ask(max(_FOLLOW_SECONDS, 4 * self._reader.seconds))

    def _follow(self) -> None:
        if self._reader.busy or self.left.view().isVisible() or self.right.view().isVisible():
            self._on_stored()
            return
        self._list(self.left.chosen, self.right.chosen)
        if not (self.comparison and self.comparison.finished):
            self._read()

    def _list(self, left: str, right: str) -> None:
        trace = self._workspace.trace
        try:
            runs = {run.id: run for run in (*trace.runs(), trace.run(left), trace.run(right)) if run}
            offered = [(self._label(run), id) for id, run in runs.items()]
        except TraceError as error:
            self._say(str(error))
            return
        for choice, id in ((self.left, left), (self.right, right)):
            choice.offer(offered, id if id in runs else "")

    def _label(self, run: Span) -> str:
        name = self._workspace.trace.title(run.id) or objects_of(self._workspace).name(run.object)
        return dotted(name, clock(run.start_ns), run.preview)

    def _say(self, text: str) -> None:
        self.comparison = None
        self._text_reader.cancel()
        self.table.steps.show([], -1)
        for view in self.texts:
            view.set_pieces([])
        self.hint.setText(text)
        self._pages.setCurrentIndex(0)

    def _begin(self) -> None:
        self._reader.cancel()
        self._say("Comparing…" if self.left.chosen and self.right.chosen else _HINT)
        self._read()

    def _read(self) -> None:
        left, right = self.left.chosen, self.right.chosen

        def work(trace: Trace, unwanted: Callable[[], bool]) -> Comparison | None:
            return compare_runs(trace, left, right, unwanted)

        if left and right:
            self._reader.ask(work, self._show, self._say)

    def _show(self, found: Comparison | None) -> None:
        if found is None:
            self._say("One of these runs is no longer in the trace.")
            return
        if found == self.comparison:
            return
        table, self.comparison = self.table, found
        row, scrolled = table.currentIndex().row(), table.verticalScrollBar().value()
        first = next(iter(found.differences), -1)
        table.steps.show(found.pairs, first)
        self.verdict.set_text(_verdict(found))
        self._pages.setCurrentIndex(1)
        for button in (self.previous, self.next):
            button.setEnabled(first >= 0)
        if row >= 0:
            self._go_to(row)
            table.verticalScrollBar().setValue(scrolled)
        elif first >= 0:
            self._go_to(first)

    def _go_to(self, row: int) -> None:
        index = self.table.steps.index(row, 1)
        self.table.setCurrentIndex(index)
        self.table.scrollTo(index, PairsTable.ScrollHint.PositionAtCenter)

    def _jump(self, *, back: bool) -> None:
        if self.comparison and (rows := self.comparison.differences):
            row = self.table.currentIndex().row()
            self._go_to(rows[(bisect_left(rows, row) - 1 if back else bisect_right(rows, row)) % len(rows)])

    def _read_texts(self, index: QModelIndex) -> None:
        if index.isValid():
            pair = self.table.steps.pairs[index.row()]
            self._text_reader.ask(lambda trace, _: _differences(trace, pair), self._show_texts, self._say)

    def _show_texts(self, pieces: list[Piece]) -> None:
        for view, other in zip(self.texts, ("added", "removed"), strict=True):
            view.set_pieces([piece for piece in pieces if piece.kind != other])

    def _open(self, index: QModelIndex) -> None:
        if self.comparison and (step := self.table.steps.step(index)):
            run = self.comparison.right if index.column() == 2 else self.comparison.left
            self.opened.emit(step.span or run.id)
