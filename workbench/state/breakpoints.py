"""The user's breakpoints. The window owns the list, and hands each change of it to the host."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

import msgspec
from msgspec.structs import replace

from peteos.debug import Breakpoint, Notice, Paused, SetBreakpoints
from peteos.debug.attach import HostEnded
from workbench.state.objects import objects_of
from workbench.state.signal import Signal
from workbench.state.subject import Subject
from workbench.state.workspace import Workspace

WHEN = {
    "before_tool": "Before a tool",
    "after_tool": "After a tool",
    "request": "Before a model request",
    "reply": "After the model's reply",
    "error": "On an error",
    "queued": "On a queued message",
    "attribute": "When an attribute changes",
}


class Breakpoints:
    def __init__(self, workspace: Workspace) -> None:
        self.all: dict[str, Breakpoint] = {}
        self.hits: Counter[str] = Counter()
        self.problems: dict[str, str] = {}
        """What was wrong with each when it was last hit."""
        self.changed: Signal[[]] = Signal()
        self._workspace = workspace
        self._objects = objects_of(workspace)
        self._host_lacks_them = False
        workspace.notices.connect(self._on_notice)
        workspace.answered.connect(self._on_answer)

    def put(self, *breakpoints: Breakpoint) -> None:
        """Add these, or replace those with their ids."""
        for each in breakpoints:
            self.all[each.id] = each
            self.problems.pop(each.id, None)
        self._publish()

    def remove(self, ids: Iterable[str]) -> None:
        for id in list(ids):
            self.all.pop(id, None)
        self._publish()

    def like(self, wanted: Breakpoint) -> Breakpoint | None:
        return next((b for b in self.all.values() if replace(b, id=wanted.id, enabled=True) == wanted), None)

    def toggle(self, wanted: Breakpoint) -> None:
        found = self.like(wanted)
        if found and found.enabled:
            self.remove([found.id])
        else:
            self.put(replace(found or wanted, enabled=True))

    def at_selection(self) -> Breakpoint | None:
        """One before the selected call's tool; or else before the requests of the selection's class."""
        subject = Subject(self._workspace, self._workspace.selection)
        name = self._objects.class_name(subject.selection.object)
        if not name and subject.class_info:
            name = subject.class_info.name
        if subject.span and subject.span.kind == "tool":
            return Breakpoint("before_tool", name, tool=subject.span.name)
        return Breakpoint("request", name) if name else None

    def where(self, breakpoint: Breakpoint) -> str:
        owner = (
            f"{self._objects.name(breakpoint.object)} only" if breakpoint.object else breakpoint.class_name
        )
        member = breakpoint.attribute or breakpoint.tool
        return f"{member} of {owner or 'any object'}" if member else owner or "Any object"

    def saved(self) -> str:
        """Those on one object end with it."""
        return msgspec.json.encode([each for each in self.all.values() if not each.object]).decode()

    def restore(self, saved: str) -> None:
        try:
            found = msgspec.json.decode(saved, type=list[Breakpoint])
        except msgspec.DecodeError:
            return
        if found:
            self.put(*found)

    def _publish(self) -> None:
        self._host_lacks_them = False
        self._workspace.send(SetBreakpoints(tuple(self.all.values())))
        self.changed.emit()

    def _on_notice(self, notice: Notice) -> None:
        if isinstance(notice, HostEnded):
            # Sending them now would start another host for nothing.
            self._host_lacks_them = bool(self.all)
        elif isinstance(notice, Paused) and notice.breakpoints:
            self.hits.update(notice.breakpoints)
            self.problems.update(notice.broken)
            self.changed.emit()

    def _on_answer(self, *_: object) -> None:
        if self._host_lacks_them:
            self._publish()


@cache
def breakpoints_of(workspace: Workspace) -> Breakpoints:
    return Breakpoints(workspace)
