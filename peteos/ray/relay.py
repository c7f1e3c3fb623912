"""Gives an actor's events to the caller's observers, on the caller's clocks and with its sequence numbers."""

from time import perf_counter_ns
from typing import Any
from weakref import WeakKeyDictionary

from msgspec.structs import asdict

from peteos._plain import new_id
from peteos.debug.attach.open_spans import OpenSpans
from peteos.engine import Runner
from peteos.events import Event, ModelRequested, ObjectSeen, RunFinished, RunStarted
from peteos.events.masking import keys
from peteos.events.observers import Observer, emit_fields
from peteos.events.recipes import class_recipe

_tokens: WeakKeyDictionary[Observer, str] = WeakKeyDictionary()


class Relay:
    """`run` stands for the remote run here, and reports its end itself. `parent` is the run that called."""

    def __init__(self, observers: tuple[Observer, ...], run: Runner | None, parent: Runner | None) -> None:
        self._observers, self._run, self._parent = observers, run, parent
        self.tokens = {_tokens.setdefault(observer, new_id()): observer for observer in observers}
        self.settings: dict[str, str] = {}
        """Those of the requests that are made here, by the key that the actor put in their place."""
        self.requests: dict[str, str] = {}
        """The span of each run's latest request."""
        self._spans = OpenSpans()
        self._offset: int | None = None
        self._latest = perf_counter_ns()
        if observers:
            keys.add(keys.find())

    def arrived(self, sent_ns: int) -> None:
        """The batch that came fastest tells best how the two monotonic clocks differ."""
        offset = perf_counter_ns() - sent_ns
        self._offset = offset if self._offset is None else min(offset, self._offset)

    def mark(self) -> None:
        """Something was reported here, which no later event may seem to precede."""
        self._latest = perf_counter_ns()

    def pass_on(self, event: Event, only: str = "") -> None:
        is_top = self._run is not None and event.run == self._run.id
        if is_top and isinstance(event, RunFinished):
            return
        fields = asdict(event)
        if isinstance(event, ModelRequested):
            self.requests[event.run] = event.span
            fields["settings"] = self.settings.get(event.settings, event.settings)
        elif isinstance(event, ObjectSeen) and not event.parent:
            fields |= self._place(is_top)
        elif isinstance(event, RunStarted) and not event.parent_run:
            fields["parent_run"] = self._parent.id if self._parent else ""
        if self._run and is_top and isinstance(event, RunStarted):
            self._run.notes[RunStarted] = True
            fields["output_recipe"] = self._run.output.recipe
        else:
            self._spans.note(event)
        self._latest = min(max(event.mono_ns + (self._offset or 0), self._latest), perf_counter_ns())
        emit_fields((self.tokens[only],) if only else self._observers, type(event), fields, self._latest)

    def _place(self, is_top: bool) -> dict[str, Any]:
        run, parent = self._run, self._parent
        place = {"parent": parent.agent.id} if parent else {}
        if run and is_top:  # The actor may know the class only as a pickle.
            place |= {"class_recipe": class_recipe(type(run.object)), "arguments": run.agent.made_with}
            place["path"] = parent.agent.path_to(parent, run.object) if parent else ""
        return place

    def forget(self) -> None:
        """The observers missed a run's last messages. Under new tokens, actors will tell them again."""
        for observer in self._observers:
            _tokens.pop(observer, None)

    def tie(self, reason: str, *, stopped: bool) -> None:
        """End what the actor never will."""
        for kind, fields in self._spans.endings(reason, stopped=stopped):
            emit_fields(self._observers, kind, fields)
