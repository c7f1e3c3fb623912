"""Folds the many small objects of a finished run's checkpoints into bytes.

Each full garbage collection stops the window while it looks at every object, and bytes cost it nothing.
They are a pickle that never leaves this process, and no user code runs to make or read it.
"""

import io
import pickle
from collections.abc import Collection
from typing import Any

from peteos.conversation import ContentPart, Message, ToolCall
from peteos.objects.agent import SavedAgent

_PLAIN = (str, bytes, int, float, bool, type(None), tuple, list, dict)
# By id, since a user's metaclass may have its own hash.
_COPIED = frozenset(map(id, (*_PLAIN, Message, ContentPart, ToolCall, SavedAgent)))


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, own: Collection[object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.kept: list[Any] = []
        self._own = set(map(id, own))
        self._places: dict[int, int] = {}

    def persistent_id(self, value: Any) -> int | None:
        if type(value) is SavedAgent:
            self._own.add(id(value.role))
        if id(type(value)) in _COPIED or id(value) in self._own:
            return None
        if id(value) not in self._places:
            self._places[id(value)] = len(self.kept)
            self.kept.append(value)
        return self._places[id(value)]


class _Unpacker(pickle.Unpickler):
    kept: tuple[Any, ...]

    def persistent_load(self, place: Any) -> Any:
        return self.kept[place]


class Packed:
    """Plain data and the objects in `own` are copied. All else is kept by reference."""

    __slots__ = ("_data", "_kept")

    def __init__(self, value: object, own: Collection[object]) -> None:
        packer = _Packer(file := io.BytesIO(), own)
        packer.dump(value)
        self._data, self._kept = file.getvalue(), tuple(packer.kept)

    @property
    def size(self) -> int:
        return len(self._data) + 64 * len(self._kept)

    def unpack(self) -> Any:
        unpacker = _Unpacker(io.BytesIO(self._data))
        unpacker.kept = self._kept
        return unpacker.load()
