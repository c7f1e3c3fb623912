"""Stand-ins for the objects and runs in an actor, so that approvers and models here see the whole chain."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from peteos.engine import Runner
from peteos.engine.deadline import Deadline
from peteos.engine.runner import current
from peteos.objects import AgenticObject, describe
from peteos.objects.agent import ObjectAgent
from peteos.ray.messages import Link


class _Mirror(AgenticObject):
    async def invoke_agent(self, *_: Any, **__: Any) -> Any:
        raise TypeError(f"This {type(self).__name__} lives in a Ray actor, and only code there can reach it.")


@lru_cache(maxsize=1024)
def _class(name: str, module: str) -> Any:
    return type(name, (_Mirror,), {"__module__": module})


class _Told(Deadline):
    """Passes on the news that a person is being waited for."""

    def __init__(self, tell: Callable[[], object]) -> None:
        self._tell = tell

    def pause(self) -> None:
        self._tell()

    def resume(self) -> None:
        """The answer itself does that."""


class Mirrors:
    def __init__(self, top: Runner | None) -> None:
        self._top = top
        self._objects: dict[str, Any] = {}

    def enter(self, chain: tuple[Link, ...], span: str, on_person: Callable[[], object]) -> Runner | None:
        """Make the current task work for the last run of the chain, and return it. Keep it while it does."""
        run = None
        for link in chain:
            is_top = self._top is not None and link.run == self._top.id
            run = self._top if self._top and is_top else Runner(self._agent(link))
            run.id, run.step = link.run, link.step
            if link is chain[-1] and not is_top:  # The top run's timeout is kept here.
                run.deadline = _Told(on_person)
            current.set(run.place(span if link is chain[-1] else run.id))
        return run

    def _agent(self, link: Link) -> ObjectAgent:
        if (made := self._objects.get(link.object)) is None:
            made = self._objects[link.object] = object.__new__(_class(link.class_name, link.module))
            made._peteos = ObjectAgent(made, describe(type(made)).role)
            made._peteos.id = link.object
        agent: ObjectAgent = made._peteos
        return agent
