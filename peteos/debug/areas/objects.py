"""Makes instances, finds objects by id, and announces the sub-agents that they come to hold."""

from __future__ import annotations

import ast
import weakref
from typing import TYPE_CHECKING, Any

from peteos.debug.commands import CreateInstance, ObjectGone
from peteos.debug.stacks import CommandError
from peteos.engine.runner import current
from peteos.events import Event, ModelRequested, ObjectSeen, RunFinished, ToolReturned
from peteos.events.observers import emit, observers
from peteos.objects import AgenticObject, object_id, sub_agents
from peteos.objects.agent import agent_of

if TYPE_CHECKING:
    from peteos.debug.host import Host


class _Known(weakref.ref[AgenticObject]):
    """Weak, so that watching an object does not change how long it lives."""

    holds: dict[str, str]
    """The id of each sub-agent that was announced, by path."""


class Objects:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._made: list[AgenticObject] = []
        self._known: dict[str, _Known] = {}
        host.handle(CreateInstance, self.create)
        for kind in (ModelRequested, ToolReturned, RunFinished):
            host.listen(kind, self._look_again)

    def find(self, id: str) -> AgenticObject:
        known = self._known.get(id)
        found = known() if known else None
        if found is None:
            raise CommandError("That object no longer exists. Make a new instance.")
        return found

    def create(self, command: CreateInstance) -> str:
        kind, module = self._host.targets.find_class(command.class_id)
        args, kwargs = _evaluate(command.arguments, vars(module))
        made = kind(*args, **kwargs)
        self._made.append(made)
        _announce(made, "", "")
        self._scan(made, deep=True)
        return object_id(made)

    def _look_again(self, event: Event) -> None:
        if not (place := current.get()) or not (run := place[0]()):
            return
        if not isinstance(event, ModelRequested) or run.step == 1:
            # A tool may change any object, but only the end of a whole run is worth the whole tree.
            self._scan(run.object, deep=isinstance(event, RunFinished) and run.parent is None)

    def _scan(self, root: AgenticObject, *, deep: bool) -> None:
        waiting, seen = [root], {object_id(root)}
        for owner in waiting:
            known, holds = self._remember(owner), {}
            for path, held in sub_agents(owner).items():
                id = holds[path] = object_id(held)
                is_new = known.holds.get(path) != id
                if is_new:
                    _announce(held, object_id(owner), path)
                if (deep or is_new) and id not in seen:
                    seen.add(id)
                    waiting.append(held)
            known.holds = holds

    def _remember(self, owner: AgenticObject) -> _Known:
        id = object_id(owner)

        def forget(_: object) -> None:
            self._known.pop(id, None)
            self._host.send(ObjectGone(id))

        known = self._known.get(id)
        if known is None:
            known = _Known(owner, forget)
            known.holds = {}
        return self._known.setdefault(id, known)


def _announce(owner: AgenticObject, parent: str, path: str) -> None:
    agent, kind = agent_of(owner), type(owner)
    what = {"class_name": kind.__name__, "module": kind.__module__, "role": agent.role.name}
    where = {"run": "", "span": "", "cause": "", "object": agent.id, "parent": parent, "path": path}
    emit(observers.get(), ObjectSeen, **what, **where)


def _evaluate(source: str, names: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Evaluate the arguments that the user typed, with the module's names in scope."""
    advice = "Write them as between a call's brackets, such as: 'north', limit=3"
    try:
        tree = ast.parse(f"__collect__({source}\n)", mode="eval")
        code = compile(tree, "<arguments>", "eval", dont_inherit=True)
    except SyntaxError as error:
        raise CommandError(f"The arguments are not valid Python: {error.msg}. {advice}") from None
    if not (isinstance(tree.body, ast.Call) and isinstance(tree.body.func, ast.Name)):
        raise CommandError(f"The arguments have an unmatched bracket. {advice}")
    args, kwargs = eval(code, {**names, "__collect__": lambda *args, **kwargs: (args, kwargs)})
    return args, kwargs
