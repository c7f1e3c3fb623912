"""Asks what to run trials of."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QWidget,
)

from peteos.debug import MAX_AT_ONCE, MAX_TIMES, PlanTrials, Problem, RunTrials, TrialSubject
from peteos.events import RunStarted
from workbench import theme
from workbench.panels.compare.choices import Choice
from workbench.panels.compare.variants import Variants
from workbench.state import Selection, Workspace
from workbench.state.objects import objects_of
from workbench.state.subject import Subject
from workbench.state.trials import Trials
from workbench.widgets.code_view import typed_text
from workbench.widgets.labels import plain_label
from workbench.widgets.layouts import STRETCH, hbox, vbox
from workbench.widgets.listen import listen, while_alive
from workbench.widgets.sharing import SharingConsent

_NEW = "new:"


def _number(name: str, value: int, most: int) -> QSpinBox:
    box = QSpinBox(minimum=1, maximum=most)
    box.setValue(value)
    box.setAccessibleName(name)
    return box


class TrialsForm(QWidget):
    changed = Signal()
    complained = Signal(str)
    """What stands in the way, or an empty string."""

    def __init__(self, workspace: Workspace, trials: Trials) -> None:
        super().__init__()
        self._workspace, self._trials = workspace, trials
        self._subject: TrialSubject | None = None
        self._asked = self._filled = ""
        self._followed = Selection()
        self.object, self.schema = Choice("Object to copy"), Choice("Output schema of the trials")
        self.object.setPlaceholderText("Open a file with an agentic class")
        self.object.setToolTip("Each trial runs on a fresh copy of this object as it is now.")
        self.prompt = QPlainTextEdit(tabChangesFocus=True, placeholderText="Write what to send to each copy")
        self.prompt.setAccessibleName("Prompt of the trials")
        self.prompt.setFixedHeight(3 * self.fontMetrics().lineSpacing() + 10)
        self.check = QLineEdit(placeholderText='Such as "paid" in result')
        self.check.setAccessibleName("Check")
        self.check.setToolTip("A Python expression over result and self. Without one, any answer passes.")
        self.check.setFont(theme.mono_font())
        self.times = _number("Runs of each variant", 5, MAX_TIMES)
        self.at_once = _number("At once", 1, MAX_AT_ONCE)
        self.variants, self.consent = Variants(workspace), SharingConsent()
        self.consent.box.setText("&Share them. Every tool will then ask")  # The column is narrow.
        self._lay_out()
        self.object.currentIndexChanged.connect(self._on_object)
        self.prompt.textChanged.connect(self.changed)
        self.consent.changed.connect(self.changed)
        listen(self, workspace.selection_changed, lambda _: self._follow())
        listen(self, workspace.imports_changed, self._follow)
        listen(self, workspace.runs_changed, self._retry)

    def _lay_out(self) -> None:
        counts = hbox(
            self.times, plain_label("of each,"), self.at_once, plain_label("at once"), STRETCH, spacing=6
        )
        form = QFormLayout()
        form.setVerticalSpacing(4)
        form.addRow("Copies of", self.object)
        form.addRow("Prompt", self.prompt)
        form.addRow("Schema", self.schema)
        form.addRow("Check", self.check)
        form.addRow("Runs", counts)
        heading = hbox((plain_label("Variants"), 1), self.variants.add_button)
        vbox(form, heading, self.variants, self.consent, STRETCH, on=self, margins=(10, 8, 10, 4))

    @property
    def ready(self) -> bool:
        return bool(self._subject and self.consent.agreed and typed_text(self.prompt).strip())

    def start(self) -> None:
        if not (self.ready and self._subject):
            return
        try:
            variants, labels = self.variants.read()
        except ValueError as error:
            self.complained.emit(str(error))
            return
        self.complained.emit("")
        command = RunTrials(
            self.object.chosen,
            typed_text(self.prompt),
            variants,
            self.times.value(),
            self.schema.chosen,
            self.check.text(),
            self.at_once.value(),
            self._subject.shared,
        )
        self._trials.start(command, labels)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._follow()

    def _follow(self) -> None:
        """Take up the selected object and its run's prompt, unless they are a trial's own."""
        if not self.isVisible():
            return
        workspace = self._workspace
        objects, selection = objects_of(workspace), workspace.selection
        chosen = self.object.chosen if self.object.chosen in workspace.live_objects else ""
        run = workspace.trace.run(selection.run)
        top = run and workspace.trace.run(run.root)
        is_news = selection != self._followed and (top or selection).object not in self._trials.copies
        if is_news and selection.object in workspace.live_objects:
            chosen = selection.object
        ids = dict.fromkeys([chosen, *(row.object for row in objects.top.children)])
        live = [id for id in ids if id in workspace.live_objects and id not in self._trials.copies]
        classes = [info for info in workspace.classes if not info.required_arguments]
        new = [(f"A new {info.name}", _NEW + info.id) for info in classes]
        self.object.offer([*((objects.name(id), id) for id in live), *new], chosen)
        if live or new:
            self.object.setPlaceholderText("Choose an object")
        self.schema.offer([("No schema", ""), *((s.name, s.id) for s in workspace.schemas)])
        if is_news and run:
            self._fill(run.id)
        self._followed = selection
        if chosen != self._asked:
            self._on_object()

    def _fill(self, run: str) -> None:
        """What the user typed stays."""
        if typed_text(self.prompt) == self._filled and (
            started := Subject(self._workspace, Selection(run=run)).event(RunStarted)
        ):
            self.prompt.setPlainText(started.prompt)
            self._filled = typed_text(self.prompt)
            self.schema.setCurrentIndex(max(self.schema.findText(started.output_schema), 0))

    def _on_object(self) -> None:
        self._subject, self._asked = None, self.object.chosen
        self.consent.show_shared(())
        self.complained.emit("")
        self.changed.emit()
        if self._asked.startswith(_NEW):
            self._workspace.create_instance(self._asked.removeprefix(_NEW), on_failed=self._refused)
        else:
            self.plan()

    def _retry(self) -> None:
        if self.isVisible() and self._subject is None and not self._workspace.active_runs:
            self.plan()

    def _refused(self, problem: Problem) -> None:
        self.complained.emit(problem.message)

    def plan(self) -> None:
        """Ask what a copy would share. If that has changed, the user must agree again."""
        id = self._asked

        def planned(subject: TrialSubject) -> None:
            if id != self._asked:
                return
            if self._subject is None:
                self.complained.emit("")
            if self._subject is None or subject.shared != self._subject.shared:
                self.consent.show_shared(subject.shared)
            self._subject = subject
            self.at_once.setMaximum(1 if subject.shared else MAX_AT_ONCE)
            self.variants.address(subject.roles, self._workspace.model_for(Selection(object=id)))
            self.changed.emit()

        if id in self._workspace.live_objects:
            self._workspace.send(PlanTrials(id), while_alive(self, planned), while_alive(self, self._refused))
