"""Ties an object to its agent: its role, its tools and its sub-agents."""

import itertools
import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from peteos._plain import suggest
from peteos._scope import Scope
from peteos.backends import load_config
from peteos.conversation import Message
from peteos.engine.agent import Agent, Toolset
from peteos.engine.execution import execute
from peteos.engine.lock import busy_keeper
from peteos.engine.runner import Runner
from peteos.errors import Error
from peteos.objects.definition import Agentic, Definition, cached_with_class, describe
from peteos.objects.holdings import Holdings, sub_agents
from peteos.persona import Role, RoleManager
from peteos.tools import Tool
from peteos.tools.builtin import INVOKE_SUB_AGENT, BuiltinTool, OutputTool

births: Scope[Callable[[Any], None]] = Scope("peteos.births")
"""Each is given every new object, before its constructor has run."""

_LISTED_TARGETS = 50
_roles_loaded_for: object = None
_mutex = threading.RLock()


def load_default_roles() -> Path | None:
    """Load the `roles` folder beside the configuration, once. Returns the configuration's file."""
    global _roles_loaded_for
    path = load_config().path
    if path is not _roles_loaded_for:
        with _mutex:  # Other threads wait, or their objects would miss the folder's roles.
            if path is not _roles_loaded_for:
                RoleManager.load_defaults(path and path.parent / "roles")
                _roles_loaded_for = path
    return path


def merged_role(cls: type[Agentic]) -> Role:
    """Return the role that a new instance would get. It may be shared, so copy it before any change."""
    load_default_roles()
    canonical = describe(cls).role
    override = RoleManager.get_role(canonical.name)
    return RoleManager.merge(canonical, override) if override else canonical


class ObjectAgent(Agent):
    __slots__ = ()

    @property
    def role(self) -> Role:
        """The role for reading, without the cost of the instance's own copy."""
        return self.own_role or self.shared_role

    @property
    def functions(self) -> dict[str, Any]:
        """Those that the agent defined, by name. Copies share the dict, so replace it to change it."""
        functions: dict[str, Any] = self._parts.get("functions", {})
        return functions

    @functions.setter
    def functions(self, functions: dict[str, Any]) -> None:
        self._parts["functions"] = functions

    @property
    def kind(self) -> type[Any]:
        """The class of the real object, wherever that is."""
        return type(self.owner())

    def apply(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function` with the real object and `args`. If that is remote, the result is awaitable."""
        return function(self.owner(), *args)

    def reattach(self) -> None:
        if (owner := self.owner()) is not None:
            owner.__dict__["_peteos"] = self

    async def prepare(self, run: Runner) -> None:
        definition = describe(type(run.object))
        for source in definition.sources:
            await source.prepare(definition, run.role)

    def toolset(self, run: Runner) -> Toolset:
        definition, role = describe(type(run.object)), run.role
        extra = definition.added_tools(run.object, role) if definition.sources else ()
        tool_filter = None if role.tool_filter is None else tuple(role.tool_filter)
        return _toolset(definition, extra, tool_filter, run.output, role.behavior_policy == "continuous")

    def path_to(self, run: Runner, other: object) -> str:
        return _holdings(run).path_of(other)

    def saved(self) -> "SavedAgent":
        threads = {name: thread.settled() for name, thread in self.threads.copy().items()}
        return SavedAgent(self.role.copy(), threads, self.functions)

    def __reduce__(self) -> tuple[Any, ...]:
        saved = self.saved()
        return SavedAgent, (saved.role, saved.threads, saved.functions)


class SavedAgent:
    """An agent as pickle and copy carry it: no id and no lock, since the copy is another object."""

    def __init__(self, role: Role, threads: dict[str, Any], functions: dict[str, Any]) -> None:
        self.role, self.threads, self.functions = role, threads, functions


def first_agent(owner: Any) -> ObjectAgent:
    for told in births.get():
        told(owner)
    return ObjectAgent(owner, merged_role(type(owner)))


def agent_of(owner: Any) -> ObjectAgent:
    agent = owner.__dict__.get("_peteos")
    if isinstance(agent, ObjectAgent) and agent.owner() is owner:
        return agent
    # The object is a copy, or something replaced its __dict__.
    if isinstance(busy := busy_keeper(owner), ObjectAgent):
        busy.reattach()
        return busy
    fresh = ObjectAgent(owner, agent.role.copy()) if agent else first_agent(owner)
    if agent:
        fresh.functions = agent.functions
        fresh.threads.update({name: thread.settled() for name, thread in agent.threads.copy().items()})
    with _mutex:  # Racing threads must agree, or each would have a lock of its own.
        if owner.__dict__.get("_peteos") is agent:
            owner.__dict__["_peteos"] = fresh
    return agent_of(owner)


def object_id(owner: Agentic) -> str:
    """Return the id that events use for an object."""
    return agent_of(owner).id


@cached_with_class(maxsize=256)
def _toolset(
    definition: Definition,
    extra: tuple[Tool, ...],
    tool_filter: tuple[str, ...] | None,
    output: OutputTool,
    continuous: bool,
) -> Toolset:
    return Toolset((*definition.tools.values(), *extra), tool_filter, output, continuous)


def _summary(sub: Agentic) -> str:
    fragments = describe(type(sub)).fragments
    about = agent_of(sub).role.description or (fragments[-1][1].split("\n\n")[0] if fragments else "")
    return f"({type(sub).__name__}) {' '.join(about.split())[:300]}".strip()


def delegation_tools(_definition: Definition, owner: Agentic | None, _role: Role) -> tuple[Tool, ...]:
    held = {} if owner is None else sub_agents(owner)
    return (delegation_tool(held),) if held else ()


def delegation_tool(held: dict[str, Any]) -> Tool:
    """Return `invoke_sub_agent` for these sub-agents, by path."""
    listed = itertools.islice(held.items(), _LISTED_TARGETS)
    return _delegation_tool(tuple((path, _summary(sub)) for path, sub in listed), len(held))


@lru_cache(maxsize=256)
def _delegation_tool(listed: tuple[tuple[str, str], ...], count: int) -> Tool:
    lines = [f"- {path}: {summary}" for path, summary in listed]
    if count > len(listed):
        lines.append(f"- and {count - len(listed)} more, named in the same way")
    description = (
        "Give a task to a sub-agent and get its answer. It sees only your prompt, so include all that "
        "it needs. The targets, each with its own instructions:\n" + "\n".join(lines)
    )
    tool = BuiltinTool(INVOKE_SUB_AGENT, description, {"target": str, "prompt": str}, delegate)
    if listed and count == len(listed):
        # In the schema alone: a target that an earlier call of the same reply added is valid too.
        tool.signature.schema["properties"]["target"]["enum"] = [path for path, _ in listed]
    return tool


def _holdings(run: Runner, *, afresh: bool = False) -> Holdings:
    """Searched once a step, so that calling each of n workers does not cost n squared."""
    if afresh or run.notes.get(Holdings, (None,))[0] != run.step:
        run.notes[Holdings] = run.step, Holdings(run.object)
    held: Holdings = run.notes[Holdings][1]
    return held


def find_target(owner: Agentic, run: Runner | None, target: str) -> Any:
    """`run` is the owner's, if it has one going."""
    path = target.strip().removeprefix("self.")
    spellings = (path, path.replace('"', "'"), path.replace("[", "['").replace("]", "']"))
    for afresh in (False, True):  # An earlier call of this step may have added or moved it.
        held = _holdings(run, afresh=afresh) if run else Holdings(owner)
        for spelling in spellings:
            if (found := held.get(spelling)) is not None:
                return found
    known = list(itertools.islice(held, _LISTED_TARGETS))
    raise LookupError(
        f"There is no sub-agent {target!r}. The targets are {', '.join(known)}{suggest(path, known)}"
    )


async def delegate(owner: Any, runner: Runner | None, target: str, prompt: str) -> Any:
    # Not through `owner.invoke`, a name that the user's class may have put to its own use.
    run = Runner(agent_of(find_target(owner, runner, target)))
    answer = await execute(run, Message.from_text("user", prompt))
    if isinstance(answer, Error):
        raise RuntimeError(f"{target} could not do the task: {answer.message}")
    return answer
