"""A page that shows the host's report on a class, or says why there is none."""

from PySide6.QtWidgets import QStackedLayout, QVBoxLayout, QWidget

from peteos.debug import ClassReport
from workbench.panels.inspector.page import PageWidget
from workbench.state.inspection import inspection_of
from workbench.state.subject import Subject
from workbench.widgets.empty import EmptyHint


class ReportPage(PageWidget):
    """The panel loads it again whenever the `Inspection` changes. Subclasses fill `column`."""

    def __init__(self) -> None:
        super().__init__()
        self.hint = EmptyHint("")
        self._body = QWidget()
        self.column = QVBoxLayout(self._body)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(0)
        self._stack = QStackedLayout(self)
        self._stack.addWidget(self.hint)
        self._stack.addWidget(self._body)
        self._shown = False

    def load(self, subject: Subject, *, again: bool) -> None:
        self.subject, self.inspection = subject, inspection_of(subject.workspace)
        report = self.inspection.report
        if report:
            self.show_report(report, again=again and self._shown)
        self._shown = report is not None
        self.hint.setText(self.inspection.problem or "Reading the class…")
        self._stack.setCurrentWidget(self._body if report else self.hint)

    def show_report(self, report: ClassReport, *, again: bool) -> None:
        raise NotImplementedError
