"""Keeps configured keys out of events, wherever in a run they come up. The model is still sent the text."""

import re
import threading
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from peteos._plain import to_json

MASK = "[redacted]"
HIDDEN = re.compile(r"\[(?:redacted|masked)\]")
"""What stands for a key in an event, or for a secret in a trace."""
_CUT = "\n[cut: "
_TELLING = 8
"""How much of a key's start is hidden when a text was cut in the middle of it."""


class _Keys:
    def __init__(self) -> None:
        self.find: Callable[[], Iterable[str]] = tuple
        """Returns the keys of the moment. The backends supply it, and each run starts by asking."""
        self._values: tuple[str, ...] = ()
        self._starts: tuple[bytes, ...] = ()
        self._mutex = threading.Lock()

    def add(self, values: Iterable[str]) -> None:
        """None is ever forgotten: an old key may still be in a thread, and still be valid."""
        if new := set(values).difference(self._values):
            with self._mutex:
                # Longest first, so that a key inside another leaves no part of the longer one.
                self._values = tuple(sorted(new.union(self._values), key=len, reverse=True))
                self._starts = tuple({to_json(value[:_TELLING])[1:-1] for value in self._values})

    def within(self, data: bytes) -> tuple[str, ...]:
        return tuple(key for key in self._values if key.encode(errors="surrogatepass") in data)

    def hide(self, value: Any) -> Any:
        """Return an event, or a copy of it with no key. One pass over its JSON clears almost every event."""
        if self._starts:
            data = to_json(value)
            for start in self._starts:
                if data.find(start) >= 0:  # `in` first tries it as a number, and is far slower.
                    return self._hidden(value)
        return value

    def _hidden(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._hidden_text(value)
        if isinstance(value, tuple):
            return tuple(map(self._hidden, value))
        if isinstance(value, Struct):
            fields = {name: self._hidden(getattr(value, name)) for name in value.__struct_fields__}
            return replace(value, **fields)
        return value

    def _hidden_text(self, text: str) -> str:
        for key in self._values:
            text = text.replace(key, MASK)
        kept, cut, note = text.rpartition(_CUT)
        for key in self._values if cut else ():
            start = kept.find(key[:_TELLING], -len(key))
            if start >= 0 and key.startswith(kept[start:]):
                return f"{kept[:start]}{MASK}{cut}{note}"
        return text


keys = _Keys()
