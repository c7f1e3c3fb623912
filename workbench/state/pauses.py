"""The runs that are paused, and which of them the step commands and the console act on."""

from functools import cache

from peteos.debug import Notice, Paused, Pausing
from peteos.debug.attach import HostEnded
from peteos.events import Event, RunFinished, RunResumed
from workbench.state.objects import objects_of
from workbench.state.selection import Selection
from workbench.state.signal import Signal
from workbench.state.workspace import Workspace


class Pauses:
    def __init__(self, workspace: Workspace) -> None:
        self.all: dict[str, Paused] = {}
        self.current: Paused | None = None
        self.pausing = False
        """Whether a Pause has yet to take effect."""
        self.changed: Signal[[]] = Signal()
        self._workspace = workspace
        self._objects = objects_of(workspace)
        self._stepping: tuple[str, ...] = ()
        workspace.notices.connect(self._on_notice)
        workspace.events.connect(self._on_events)
        workspace.selection_changed.connect(self._on_selection)

    def title(self, pause: Paused) -> str:
        return f"{self._objects.chain(pause.chain)} is paused {pause.place}"

    def expect(self, pause: Paused) -> None:
        """A step was taken from there, so its next stop comes before any other run's."""
        self._stepping = pause.chain[:1]

    def show(self, pause: Paused) -> None:
        self.current, owner = pause, pause.chain[-1]
        class_id = self._workspace.live_objects.get(owner, "")
        self._workspace.select(Selection(class_id, owner, pause.run, pause.span))
        self.changed.emit()

    def show_next(self) -> None:
        if self.current:
            ids = list(self.all)
            self.show(self.all[ids[(ids.index(self.current.pause) + 1) % len(ids)]])

    def _on_notice(self, notice: Notice) -> None:
        if isinstance(notice, Paused):
            self.all[notice.pause] = notice
            if self.current is None or notice.chain[:1] == self._stepping:
                self._stepping = ()
                self.show(notice)
                return
        elif isinstance(notice, Pausing):
            self.pausing = notice.waiting
        elif isinstance(notice, HostEnded):
            self.all, self.current, self.pausing = {}, None, False
        else:
            return
        self.changed.emit()

    def _on_events(self, events: list[Event]) -> None:
        if not self.all:
            return
        resumed = {event.pause for event in events if isinstance(event, RunResumed)}
        ended = {event.run for event in events if isinstance(event, RunFinished)}
        left = {id: each for id, each in self.all.items() if id not in resumed and each.run not in ended}
        if len(left) == len(self.all):
            return
        self.all = left
        if self.current and self.current.pause not in left:
            self.current = None
            if left:
                self.show(next(iter(left.values())))
                return
        self.changed.emit()

    def _on_selection(self, selection: Selection) -> None:
        if self.current and self.current.run != selection.run:
            for pause in self.all.values():
                if pause.run == selection.run or (not selection.run and pause.chain[-1] == selection.object):
                    self.current = pause
                    self.changed.emit()
                    return


@cache
def pauses_of(workspace: Workspace) -> Pauses:
    return Pauses(workspace)
