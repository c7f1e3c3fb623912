"""Holds the two pages of the Compare tab."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QTabWidget

from workbench.panels.compare.trials import TrialsPage
from workbench.panels.compare.two_runs import TwoRunsPage
from workbench.state import Workspace
from workbench.state.subject import selection_of


class ComparePanel(QTabWidget):
    opened = Signal()
    """The user asked to see what is now selected."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setAccessibleName("Compare")
        self.tabBar().setAccessibleName("Ways to compare")
        self._workspace = workspace
        self.runs, self.trials = TwoRunsPage(workspace), TrialsPage(workspace)
        self.addTab(self.runs, "Two runs")
        self.addTab(self.trials, "Trials")
        self.runs.opened.connect(self._open)
        self.trials.opened.connect(self._open)
        self.trials.paired.connect(self.compare)

    def compare(self, left: str, right: str) -> None:
        self.runs.compare(left, right)
        self.setCurrentWidget(self.runs)

    def _open(self, id: str) -> None:
        if span := self._workspace.trace.span(id):
            self._workspace.select(selection_of(self._workspace, span))
            self.opened.emit()
