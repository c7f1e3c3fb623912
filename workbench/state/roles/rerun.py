"""Remembers how objects were made and prompted, so that a prompt can be repeated on a new one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from uuid import uuid4

from msgspec.structs import replace

from peteos.debug import Command, CreateInstance, Invoke, Problem
from peteos.events import Event, ObjectSeen, RunStarted
from workbench.state.signal import Signal

if TYPE_CHECKING:
    from workbench.state.workspace import OnFailed, Workspace


class Rerun:
    def __init__(self, workspace: Workspace) -> None:
        self.changed: Signal[[]] = Signal()
        self.roles: dict[str, str] = {}
        """The name of each object's role."""
        self._workspace = workspace
        self._recipes: dict[str, CreateInstance] = {}
        self._classes: dict[str, tuple[str, str]] = {}
        self._prompts: dict[str, Invoke] = {}
        """By the id of the run."""
        self._roots: dict[str, str] = {}
        self._latest: dict[str, str] = {}
        """For each role, the top-level run that it last took part in."""
        workspace.answered.connect(self._on_answer)
        workspace.events.connect(self._on_events)

    def last(self, role: str) -> Invoke | None:
        """The last prompt that reached the role, also as a sub-agent; or else the last of all."""
        return self._prompts.get(self._latest.get(role, "")) or next(reversed(self._prompts.values()), None)

    def run_again(self, role: str, on_failed: OnFailed = None) -> None:
        workspace, last = self._workspace, self.last(role)
        if last is None:
            return
        refuse = on_failed or workspace.problem.emit
        recipe = self._recipes.get(last.object) or self._plain_recipe(last.object)
        if recipe is None:
            refuse(Problem("The last prompt went to an object whose class is in no open file."))
            return

        def start(made: str) -> None:
            if made == last.object:
                refuse(Problem("Its expression gave the same object again. Use Apply to live objects."))
                return
            workspace.live_objects[made] = recipe.class_id
            workspace.start_run(made, last.prompt, last.schema, last.thread, last.image, refuse)

        workspace.send(replace(recipe, id=uuid4().hex), start, refuse)

    def _plain_recipe(self, object: str) -> CreateInstance | None:
        """For an object that code made. If its class needs arguments, the host's error names them."""
        infos = (info for imported in self._workspace.imports.values() for info in imported.classes)
        kind = self._classes.get(object)
        return next((CreateInstance(info.id) for info in infos if (info.module, info.name) == kind), None)

    def _on_answer(self, command: Command, value: Any) -> None:
        if isinstance(command, CreateInstance):
            self._recipes[value] = command
        elif isinstance(command, Invoke):
            self._prompts[value] = command
            self.changed.emit()

    def _on_events(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, RunStarted):
                root = self._roots[event.run] = self._roots.get(event.parent_run, event.run)
                self._latest[event.role.name] = root
            elif isinstance(event, ObjectSeen):
                self._classes[event.object] = event.module, event.class_name
                self.roles[event.object] = event.role
