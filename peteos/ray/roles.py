"""Brings the caller's overrides, and its changes to a remote object's role, to the actor."""

from typing import Any

from peteos.debug.roles.overrides import rebased
from peteos.errors import RemoteError, RoleError
from peteos.objects.agent import ObjectAgent, load_default_roles
from peteos.persona import OVERRIDABLE, Role
from peteos.persona.rolemanager import all_overrides, put_override
from peteos.ray.parcels import Parcel, pack, unpack

Packed = dict[str, Parcel | str | None]
"""Each override alone, or what is wrong with it, so that a bad one fails only the objects that need it."""


class Overrides:
    """Those that an actor was made with. A restart brings them back, so each call repeats what differs."""

    def __init__(self) -> None:
        self._first = {name: r.copy() if isinstance(r, Role) else r for name, r in _current().items()}
        self._changed: frozenset[str] = frozenset()

    def first(self) -> Packed:
        return {name: _packed(role) for name, role in self._first.items()}

    def changes(self) -> Packed:
        now = _current()
        self._changed |= {name for name in {*now, *self._first} if now.get(name) != self._first.get(name)}
        return {name: _packed(now.get(name)) for name in self._changed}


def _current() -> dict[str, Role | str]:
    load_default_roles()
    return {name: role if isinstance(role, Role) else str(role) for name, role in all_overrides().items()}


def _packed(role: Role | str | None) -> Parcel | str | None:
    try:
        return pack(role, f"A prompt hook of {role.name!r}") if isinstance(role, Role) else role
    except RemoteError as error:
        return str(error)


def register(overrides: Packed) -> None:
    load_default_roles()
    for name, sent in overrides.items():
        try:
            role = unpack(sent, f"A prompt hook of {name!r}") if isinstance(sent, Parcel) else sent
        except RemoteError as error:
            role = str(error)
        put_override(name, RoleError(role) if isinstance(role, str) else role)


def changed_fields(first: Role, now: Role) -> dict[str, Any]:
    return {field: value for field, value in vars(now).items() if value != getattr(first, field)}


def role_for_run(agent: ObjectAgent, changes: dict[str, Any]) -> Role:
    """Put the caller's changes under what the object did to its own prompt and model, as an override is."""
    wanted = agent.shared_role.copy()
    vars(wanted).update(changes)
    role = rebased(agent.role, agent.shared_role, wanted, set())
    vars(role).update({field: value for field, value in changes.items() if field not in OVERRIDABLE})
    return role
