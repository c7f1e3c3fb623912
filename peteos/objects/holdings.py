"""Finds the agentic objects that an object holds in its public attributes."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any

from peteos.objects.definition import Agentic

MAX_NESTING = 8
"""How many lists and dicts deep a sub-agent is looked for."""
_WORTH_A_LOOK = (Agentic, list, tuple, dict, deque)


def sub_agents(owner: object) -> dict[str, Any]:
    """Return them by path, such as `workers[0]`, each under its shortest. No property is run."""
    found: dict[str, Any] = {}
    seen = {id(owner)}
    level = [(name, value) for name, value in _attributes(owner) if issubclass(type(value), _WORTH_A_LOOK)]
    for _ in range(MAX_NESTING + 1):
        deeper: list[tuple[str, Any]] = []
        for path, value in level:
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, Agentic):
                found[path] = value
                continue
            items = list(value.values() if isinstance(value, dict) else value)
            # One pass in C rules out the large containers of plain values.
            if kinds := {kind for kind in set(map(type, items)) if issubclass(kind, _WORTH_A_LOOK)}:
                keys = list(value) if isinstance(value, dict) else range(len(items))
                pairs = zip(keys, items, strict=False)
                deeper += [(f"{path}[{key!r}]", item) for key, item in pairs if type(item) in kinds]
        if not (level := deeper):
            break
    return found


def _attributes(owner: object) -> Iterable[tuple[str, Any]]:
    values: dict[str, Any] = {}
    for cls in type(owner).__mro__[-2::-1]:
        for name, value in vars(cls).items():
            if type(value) is not MemberDescriptorType:
                values[name] = value
            else:
                with suppress(AttributeError):  # A slot that is not set.
                    values[name] = value.__get__(owner)
    values.update(vars(owner))
    return [(name, value) for name, value in values.items() if not name.startswith("_")]
