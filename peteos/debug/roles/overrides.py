"""Turns overrides into plain data and back, and gives them to objects that exist already."""

import json
from collections.abc import Iterable

from peteos.debug.roles.commands import Override, RoleApplied
from peteos.debug.roles.hooks import Hook
from peteos.objects import AgenticObject, merged_role
from peteos.objects.agent import agent_of
from peteos.persona import OVERRIDABLE, Role


def to_override(role: Role, hooks: Iterable[str] = ()) -> Override:
    ignored = [(name, json.dumps(v)) for name, v in role.changed_fields().items() if name not in OVERRIDABLE]
    model = "" if role.model == ".*" else role.model
    return Override(model, role.description or "", role.system_prompt or "", tuple(hooks), tuple(ignored))


def to_role(name: str, override: Override, hooks: Iterable[Hook] = ()) -> Role:
    texts = override.storable()
    role = Role(name, texts.description or None, texts.system_prompt or None, list(hooks))
    role.model = texts.model or ".*"
    for field, value in override.ignored:
        setattr(role, field, json.loads(value))
    return role


def apply_to(owners: list[AgenticObject]) -> RoleApplied:
    """Give each object the role that a new one would get, under whatever it changed for itself."""
    kept: set[str] = set()
    agents = [agent_of(owner) for owner in owners]
    for owner, agent in zip(owners, agents, strict=True):
        old, new = agent.shared_role, merged_role(type(owner))
        agent.shared_role = rebased(old, old, new, kept)  # Only what an override can set changes.
        if agent.own_role:
            # In place, since the object may hold on to `self.role`. A run has its own copy.
            vars(agent.own_role).update(vars(rebased(agent.own_role, old, new, kept)))
    threads = sum(len(agent.threads) for agent in agents)
    running = sum(agent.lock.holder is not None for agent in agents)
    return RoleApplied(len(agents), threads, running, tuple(sorted(kept)))


def rebased(own: Role, old: Role, new: Role, kept: set[str]) -> Role:
    """Return `new` with what `own` changed in `old`. Fields in which that hides `new` are added to `kept`."""
    role = own.copy()
    added = [hook for hook in own.system_prompt_hooks or () if hook not in (old.system_prompt_hooks or ())]
    role.system_prompt_hooks = [*(new.system_prompt_hooks or ()), *added]
    for field in ("model", "description", "system_prompt"):
        mine, before, after = (getattr(each, field) for each in (own, old, new))
        if mine == before:
            setattr(role, field, after)
        elif field == "system_prompt" and mine and before and mine.startswith(before):
            role.system_prompt = (after or "") + mine.removeprefix(before)
        elif before != after != mine:
            kept.add(field)
    return role
