"""The table of a batch: a row for each variant, and under it one for each trial."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from peteos.debug import Figures, Trial
from peteos.trace import Measure
from workbench import theme
from workbench.panels.compare.figures import METRICS, VERDICTS, in_words, left_out, letter, mean_of, rate_of
from workbench.state.trials import Batch
from workbench.widgets.table import FlatTable, id_of, table_row, write_row

_WIDTHS = {"Variant": 23, "Passed": 13, **{title: 9 for title, _ in METRICS.values()}, "Notes": 6}
_OPEN_ROWS = 12


class ResultsTable(FlatTable):
    def __init__(self) -> None:
        super().__init__("Results of the trials", _WIDTHS)
        self.setIndentation(14)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideRight)
        self._batch: Batch | None = None
        self._rows: dict[tuple[int, int], tuple[QTreeWidgetItem, Trial, Measure | None]] = {}
        self._groups: list[QTreeWidgetItem] = []

    def chosen_runs(self) -> list[str]:
        return [run for item in self.selectedItems() if (run := id_of(item))]

    def show_batch(self, batch: Batch, groups: list[Figures], measures: dict[str, Measure]) -> None:
        if batch is not self._batch:
            self._begin(batch)
        for variant, (item, figures) in enumerate(zip(self._groups, groups, strict=True)):
            counts = f" ({figures.verdicts['passed']}/{figures.judged})" if figures.judged else ""
            name = f"{letter(variant)}: {batch.labels[variant]}"
            means = (mean_of(figures, metric) for metric in METRICS)
            write_row(item, [name, rate_of(figures) + counts, *means, left_out(figures)])
        for key, trial in batch.trials.items():
            measure, known = measures.get(trial.run), self._rows.get(key)
            if known and known[1] is trial and known[2] is measure:
                continue
            item = known[0] if known else table_row(trial.run, [])
            label, *icon = VERDICTS[trial.verdict]
            used = (in_words(metric, getattr(measure, metric)) if measure else "" for metric in METRICS)
            write_row(item, [f"Trial {trial.number}", label, *used, trial.note])
            item.setIcon(1, theme.icon(*icon))
            self._rows[key] = item, trial, measure
            if not known:
                self._groups[trial.variant].addChild(item)

    def _begin(self, batch: Batch) -> None:
        self._batch, self._rows = batch, {}
        self._groups = [table_row("", []) for _ in batch.labels]
        self.clear()
        self.addTopLevelItems(self._groups)
        bold = self.font()
        bold.setBold(True)
        for item in self._groups:
            item.setFont(0, bold)
            item.setExpanded(batch.total <= _OPEN_ROWS)
