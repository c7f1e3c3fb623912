"""Finds where an object holds a value, in words such as `billing.db`."""

import reprlib
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from peteos.debug.copying.kinds import class_state, is_constant
from peteos.objects.definition import Agentic

_PLAIN = frozenset({str, bytes, int, float, bool, type(None)})


def paths_to(root: object, wanted: Iterable[int], has_time: Callable[[], bool]) -> dict[int, str]:
    """Return the shortest path to each of these ids that was found in time. No user code runs."""
    left = set(wanted)
    found: dict[int, str] = {}
    waiting, seen = deque([("", root)]), {id(root)}
    while waiting and left:
        above, holder = waiting.popleft()
        for count, (step, value) in enumerate(_parts(holder)):
            if not count % 256 and not has_time():
                return found
            if type(value) in _PLAIN or id(value) in seen:
                continue
            seen.add(id(value))
            path = above + (step if type(step) is str else f"[{_key(step[0])}]")
            if id(value) in left:
                left.remove(id(value))
                found[id(value)] = path.removeprefix(".")
            elif not is_constant(value):
                waiting.append((path, value))
    return found


def _key(key: object) -> str:
    return reprlib.repr(key) if type(key) in _PLAIN else "…"


def _parts(holder: Any) -> Iterator[tuple[Any, Any]]:
    """Each comes with a step of a path, or with a key in a tuple."""
    kind = type(holder)
    if issubclass(kind, dict):
        yield from (((key,), value) for key, value in dict.items(holder))
    elif base := next((each for each in (list, tuple, deque) if issubclass(kind, each)), None):
        yield from (((index,), value) for index, value in enumerate(base.__iter__(holder)))
    elif kind in (set, frozenset):
        yield from (("{…}", value) for value in holder)
    elif kind is types.FunctionType:
        for name, cell in zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True):
            with suppress(ValueError):  # Its variable is not set.
                yield f".<{name}>", cell.cell_contents
    elif kind in (types.MethodType, types.BuiltinMethodType):
        yield ".__self__", holder.__self__
    for cls in kind.__mro__ if kind.__module__ != "builtins" else ():
        for name, slot in vars(cls).items():
            if type(slot) is types.MemberDescriptorType:
                with suppress(AttributeError):  # It is not set.
                    yield f".{name}", slot.__get__(holder)
    with suppress(AttributeError):
        own = object.__getattribute__(holder, "__dict__")
        inherited = class_state(holder) if issubclass(kind, Agentic) else {}
        yield from ((f".{name}", value) for name, value in (own | inherited).items() if name != "_peteos")
