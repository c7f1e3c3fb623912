"""A page that shows the host's report on a class, or says why there is none."""

from PySide6.QtWidgets import QStackedLayout, QWidget

from peteos.debug import ClassReport
from workbench.panels.inspector.page import PageWidget
from workbench.state import Workspace
from workbench.state.inspection import inspection_of
from workbench.state.subject import Subject
from workbench.widgets.empty import EmptyHint
from workbench.widgets.layouts import vbox


class ReportPage(PageWidget):
    """The panel loads it again whenever the `Inspection` changes. Subclasses fill `column`."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.inspection = inspection_of(workspace)
        self.hint = EmptyHint("")
        self._body = QWidget()
        self.column = vbox(on=self._body, margins=0, spacing=0)
        self._stack = QStackedLayout(self)
        self._stack.addWidget(self.hint)
        self._stack.addWidget(self._body)
        self._shown = False

    def load(self, subject: Subject, *, again: bool) -> None:
        self.subject = subject
        report = self.inspection.report
        if report:
            self.show_report(report, again=again and self._shown)
        self._shown = report is not None
        self.hint.setText(self.inspection.problem or "Reading the class…")
        self._stack.setCurrentWidget(self._body if report else self.hint)

    def show_report(self, report: ClassReport, *, again: bool) -> None:
        raise NotImplementedError
