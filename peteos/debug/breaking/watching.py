"""Tells whether a value has changed, also in place, without running any of its code."""

from contextlib import suppress
from hashlib import blake2b
from typing import Any

from peteos.debug.instances.peeking import atom, container_base, items, own_attributes, unwrapped
from peteos.debug.stacks import CommandError

MAX_VALUES = 100_000
_EXACT = frozenset({str, int, bool, bytes, type(None)})


def fingerprint(root: Any) -> list[Any]:
    """Return something that is equal for equal contents. Raises CommandError past `MAX_VALUES`."""
    marks: list[Any] = []
    seen: dict[int, int] = {}
    waiting = [root]
    for value in waiting:  # The list keeps each value alive, so no id is used twice.
        kind = type(value)
        if kind in _EXACT:
            marks.append((kind, value))
        elif (text := atom(value)) is not None:
            marks.append((kind, text))
        elif id(value) in seen:
            marks.append(seen[id(value)])
        else:
            seen[id(value)] = len(marks)
            parts = _parts(unwrapped(value))
            marks.append((kind, len(parts)))
            waiting += parts
            if len(waiting) > MAX_VALUES:
                raise CommandError(f"It holds more than {MAX_VALUES:,} values. Watch a part of it.")
    return marks


def _parts(value: Any) -> list[Any]:
    base = container_base(value)
    if base and base is not dict:
        return items(value, 0, MAX_VALUES + 1)
    if issubclass(type(value), str):
        return [str.__str__(value)]
    if base is dict:
        return [part for pair in items(value, 0, MAX_VALUES + 1) for part in pair]
    with suppress(TypeError, ValueError, BufferError), memoryview(value) as data:  # Such as an array.
        return [blake2b(data if data.c_contiguous else data.tobytes()).digest()]
    # Of one that shows nothing, all that can be told is whether it was replaced.
    return [part for pair in own_attributes(value).items() for part in pair] or [id(value)]
