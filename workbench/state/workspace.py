"""The state that all panels share, and their way to the host. Used on the GUI thread only."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from peteos.debug import (
    Command,
    CreateInstance,
    Done,
    Failed,
    Imported,
    ImportTarget,
    Invoke,
    ListModels,
    ModelList,
    Notice,
    Problem,
    Stop,
)
from peteos.events import Event, ObjectSeen, RunFinished, RunStarted
from workbench.assets import RESOURCES
from workbench.state.selection import Selection
from workbench.state.signal import Signal

if TYPE_CHECKING:
    from peteos.trace import Trace

DEMO = str(RESOURCES / "demo.py")

OnDone = Callable[[Any], object] | None
OnFailed = Callable[[Problem], object] | None


@dataclass(frozen=True, slots=True)
class Busy:
    """A sync tool that is holding the agent thread."""

    name: str
    stack: str


class Workspace:
    def __init__(self, trace: Trace, submit: Callable[[Command], object]) -> None:
        self.trace = trace
        self.selection = Selection()
        self.imports: dict[str, Imported] = {}
        self.live_objects: dict[str, str] = {}
        self.active_runs: dict[str, str] = {}
        self.models = ModelList()
        self.model = ""

        self.stored: Signal[[]] = Signal()
        self.events: Signal[[list[Event]]] = Signal()
        self.notices: Signal[[Notice]] = Signal()
        self.problem: Signal[[Problem]] = Signal()
        self.busy: Signal[[Busy | None]] = Signal()
        self.selection_changed: Signal[[Selection]] = Signal()
        self.imports_changed: Signal[[]] = Signal()
        self.models_changed: Signal[[]] = Signal()
        self.runs_changed: Signal[[]] = Signal()

        self._submit = submit
        self._waiting: dict[str, tuple[OnDone, OnFailed]] = {}

    def select(self, selection: Selection) -> None:
        if selection != self.selection:
            self.selection = selection
            self.selection_changed.emit(selection)

    def send(self, command: Command, on_done: OnDone = None, on_failed: OnFailed = None) -> None:
        self._waiting[command.id] = (on_done, on_failed)
        self._submit(command)

    def open_target(self, target: str, on_done: OnDone = None) -> None:
        """A target that fails to import is listed too, with its problem."""

        def opened(imported: Imported) -> None:
            self.imports[imported.target] = imported
            self.imports_changed.emit()
            self.refresh_models()
            if on_done:
                on_done(imported)

        self.send(ImportTarget(target), opened)

    def refresh_models(self) -> None:
        def listed(models: ModelList) -> None:
            self.models = models
            self.models_changed.emit()

        self.send(ListModels(), listed)

    def create_instance(
        self, class_id: str, arguments: str = "", on_done: OnDone = None, on_failed: OnFailed = None
    ) -> None:
        def created(object_id: str) -> None:
            self.live_objects[object_id] = class_id
            self.select(Selection(class_id=class_id, object=object_id))
            if on_done:
                on_done(object_id)

        self.send(CreateInstance(class_id, arguments), created, on_failed)

    def start_run(
        self, object: str, prompt: str, schema: str = "", thread: str | None = None, image: str | None = None
    ) -> None:
        def started(run: str) -> None:
            self.select(Selection(class_id=self.live_objects.get(object, ""), object=object, run=run))

        self.send(Invoke(object, prompt, schema, thread, image, self.model), started)

    def stop(self, run: str = "") -> None:
        self.send(Stop(run))

    def open_demo(self) -> None:
        self.open_target(DEMO)

    def run_demo(self) -> None:
        """Send the demo's example to a new team, so that every run starts alike."""

        def opened(imported: Imported) -> None:
            if imported.problem:
                self.problem.emit(imported.problem)
                return
            lead = next(info for info in imported.classes if info.example_prompt)
            self.create_instance(
                lead.id, on_done=lambda made: self.start_run(made, lead.example_prompt, lead.example_schema)
            )

        self.open_target(DEMO, opened)

    def receive(self, batch: Iterable[Event | Notice]) -> None:
        """Take what the host sent. Order is kept, so an answer follows the events that led to it."""
        for are_events, group in groupby(batch, lambda item: isinstance(item, Event)):
            items: list[Any] = list(group)
            if are_events:
                self._take_events(items)
            else:
                for notice in items:
                    self._take_notice(notice)

    def _take_events(self, events: list[Event]) -> None:
        before = dict(self.active_runs)
        for event in events:
            if isinstance(event, ObjectSeen):
                self.live_objects.setdefault(event.object, "")
            elif isinstance(event, RunStarted) and not event.parent_run:
                self.active_runs[event.run] = event.object
            elif isinstance(event, RunFinished):
                self.active_runs.pop(event.run, None)
        self.events.emit(events)
        if self.active_runs != before:
            self.runs_changed.emit()

    def _take_notice(self, notice: Notice) -> None:
        if isinstance(notice, Done):
            on_done, _ = self._waiting.pop(notice.id)
            if on_done:
                on_done(notice.value)
        elif isinstance(notice, Failed):
            _, on_failed = self._waiting.pop(notice.id)
            (on_failed or self.problem.emit)(notice.problem)
        else:
            self.notices.emit(notice)
