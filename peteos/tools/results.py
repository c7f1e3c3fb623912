"""Turns whatever a tool returned or raised into text."""

import dataclasses
import itertools
import reprlib
import traceback
from collections import deque
from collections.abc import AsyncIterator, ItemsView, Iterator, KeysView, ValuesView
from enum import Enum
from typing import Any

from peteos._plain import to_json
from peteos.conversation import ContentPart
from peteos.errors import Error

MAX_ITEMS = 100_000
"""Where the iterators of one result, which may never end, are cut."""
_SCALARS = frozenset({str, int, float, bool, type(None)})


def gather(value: Any) -> Any:
    """Run a generator, or any other iterator, as far as a result can show. Other values pass."""
    return list(_cut(value, MAX_ITEMS)) if isinstance(value, Iterator) else value


async def gather_async(source: AsyncIterator[Any]) -> list[Any]:
    items: list[Any] = []
    try:
        async for item in source:
            items.append(item)
            if len(items) > MAX_ITEMS:
                break
    finally:
        if close := getattr(source, "aclose", None):
            await close()
    return list(_cut(iter(items), MAX_ITEMS))


def _cut(items: Iterator[Any], limit: int) -> Iterator[Any]:
    yield from itertools.islice(items, limit)
    if not limit or list(itertools.islice(items, 1)):
        yield f"[cut: items after the first {limit:,} left out]"


def was_cut(value: Any) -> bool:
    """Whether `gather` left items out of this result."""
    return type(value) is list and len(value) == MAX_ITEMS + 1 and str(value[-1]).startswith("[cut: items")


def result_text(value: Any, *, consume: bool = True, media: list[ContentPart] | None = None) -> str:
    """Return a str as it is, and anything else as JSON. Without `consume`, no iterator is advanced.

    An image or a PDF is only named in the text, and is added to `media`.
    """
    if isinstance(value, str):
        return str.__str__(value)
    finite = _Finite(MAX_ITEMS if consume else 0, [] if media is None else media)
    if is_content(value):
        return "\n".join(finite.of(value if isinstance(value, list | tuple) else [value]))
    import pydantic_core

    if isinstance(value, bytes | bytearray | memoryview):
        return _binary(value)
    try:
        if type(value) in _SCALARS:
            return pydantic_core.to_json(value, inf_nan_mode="strings").decode()
        value = finite.of(value)
        options: dict[str, Any] = {"inf_nan_mode": "strings", "fallback": finite.of_other}
        try:
            return pydantic_core.to_json(value, **options).decode()
        except ValueError:  # Perhaps half a surrogate pair, as in a file name that is not UTF-8.
            return to_json(pydantic_core.to_jsonable_python(value, **options)).decode()
    except Exception as error:
        outline = reprlib.Repr()
        outline.maxlevel, outline.maxstring, outline.maxother = 3, 500, 500
        outline.maxlist = outline.maxdict = outline.maxtuple = outline.maxset = 30
        return f"[not JSON ({error}); parts of this outline are left out]\n{outline.repr(value)}"


def is_content(value: Any) -> bool:
    """Whether a value is a ContentPart, or a list of them and text."""
    if not isinstance(value, list | tuple):
        return type(value) is ContentPart
    return all(type(item) in (str, ContentPart) for item in value) and ContentPart in map(type, value)


def _binary(data: bytes | bytearray | memoryview) -> str:
    return f"[{len(data):,} bytes of binary data left out]"


class _Finite:
    """Copies a value without what pydantic would fail on, or read for ever."""

    def __init__(self, items: int, media: list[ContentPart]) -> None:
        self._items, self._media = items, media

    def of(self, value: Any) -> Any:
        if type(value) in _SCALARS or isinstance(value, Enum | type):
            return value
        if isinstance(value, ContentPart):
            if value.type != "text":
                self._media.append(value)
            return value.summary
        if isinstance(value, dict):
            if _SCALARS.issuperset(map(type, value.values())):
                return value
            # An object's agent is in its `vars()`, but is no part of its state.
            return {key: self.of(item) for key, item in value.items() if key != "_peteos"}
        if isinstance(value, list | tuple | set | frozenset):
            return value if _SCALARS.issuperset(map(type, value)) else [self.of(item) for item in value]
        if isinstance(value, deque | KeysView | ValuesView | ItemsView):
            return self.of(list(value))
        if isinstance(value, bytes | bytearray | memoryview):
            try:
                return str(value, "utf-8")
            except UnicodeDecodeError:
                return _binary(value)
        if isinstance(value, Iterator):
            items = list(_cut(value, self._items))
            self._items = max(0, self._items - len(items))
            return self.of(items)
        if dataclasses.is_dataclass(value) and not hasattr(value, "__pydantic_serializer__"):
            return self.of({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
        return value

    def of_other(self, value: Any) -> Any:
        return self.of(value if isinstance(value, ContentPart) else plain_form(value))


def plain_form(value: Any) -> Any:
    """Return the data, or else the text, that stands for a value of a type that JSON lacks."""
    if isinstance(value, Error):
        return {"error": value.message}
    if isinstance(value, ContentPart):
        return value.summary
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):
        return dict(value)  # Any mapping, and rows of sqlite3.
    if hasattr(value, "__struct_fields__"):
        return {name: getattr(value, name) for name in value.__struct_fields__}
    if hasattr(value, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in value.__attrs_attrs__}
    if hasattr(value, "tolist"):  # numpy's text form hides most of an array.
        return value.tolist()
    return str(value)


def exception_text(error: BaseException) -> str:
    text = "".join(traceback.format_exception_only(error)).strip()
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return "\n".join([text, *map(exception_text, causes)])
