"""The objects seen so far: their names, their tree and what each is doing.

To show an object anywhere, use `objects_of(workspace).name(object_id)`: "Desk", then "Desk #2".
Call `objects_of` when the panel is built, since it learns from the events that follow.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from peteos import events as ev
from workbench.state.signal import Signal

if TYPE_CHECKING:
    from workbench.state.workspace import Workspace


class Status(StrEnum):
    IDLE = "idle"
    MODEL = "waiting for the model"
    TOOL = "in a tool"
    APPROVAL = "waiting for approval"
    LOCK = "waiting for a lock"
    FAILED = "failed"


_STATUS_AFTER: dict[type[ev.Event], Status] = {
    ev.RunStarted: Status.MODEL,
    ev.LockWaited: Status.LOCK,
    ev.LockAcquired: Status.MODEL,
    ev.ModelRequested: Status.MODEL,
    ev.ToolCalled: Status.TOOL,
    ev.ApprovalAsked: Status.APPROVAL,
    ev.ApprovalDecided: Status.TOOL,
}


@dataclass(slots=True)
class Node:
    name: str
    children: dict[str, str] = field(default_factory=dict)
    """Each child's id and attribute path. A child may be shared, or be an ancestor."""
    runs: dict[str, Status] = field(default_factory=dict)
    failed: bool = False

    @property
    def status(self) -> Status:
        """The run that holds the lock speaks for the object, ahead of those that wait for it."""
        if self.runs:
            return next((status for status in self.runs.values() if status != Status.LOCK), Status.LOCK)
        return Status.FAILED if self.failed else Status.IDLE


class Objects:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.changed: Signal[[set[str]]] = Signal()
        self._instances: Counter[str] = Counter()

    def name(self, object_id: str) -> str:
        node = self.nodes.get(object_id)
        return node.name if node else object_id

    def take(self, events: list[ev.Event]) -> None:
        changed: set[str] = set()
        for event in events:
            if isinstance(event, ev.ObjectSeen):
                self._see(event, changed)
            elif node := self.nodes.get(event.object):
                if isinstance(event, ev.RunFinished):
                    node.runs.pop(event.run, None)
                    node.failed = event.status not in ("ok", "cancelled")
                elif status := _STATUS_AFTER.get(type(event)):
                    node.runs[event.run] = status
                else:
                    continue
                changed.add(event.object)
        if changed:
            self.changed.emit(changed)

    def _see(self, event: ev.ObjectSeen, changed: set[str]) -> None:
        if event.object not in self.nodes:
            self._instances[event.class_name] += 1
            number = self._instances[event.class_name]
            self.nodes[event.object] = Node(event.class_name + (f" #{number}" if number > 1 else ""))
            changed.add(event.object)
        if parent := self.nodes.get(event.parent):
            known = parent.children.get(event.object)
            path = event.path or known or ""
            if path != known:
                parent.children[event.object] = path
                changed.add(event.parent)


_BY_WORKSPACE: WeakKeyDictionary[Workspace, Objects] = WeakKeyDictionary()


def objects_of(workspace: Workspace) -> Objects:
    """The one `Objects` that follows this workspace."""
    if workspace not in _BY_WORKSPACE:
        _BY_WORKSPACE[workspace] = objects = Objects()
        workspace.events.connect(objects.take)
    return _BY_WORKSPACE[workspace]
