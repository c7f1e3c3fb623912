"""Turns whatever a tool returned or raised into text."""

import itertools
import reprlib
from collections.abc import Iterator
from typing import Any

from peteos.errors import Error

MAX_ITEMS = 100_000
"""Where an iterator, which may never end, is cut."""


def result_text(value: Any) -> str:
    """Return a str as it is, and anything else as JSON."""
    if type(value) is str:
        return value
    from pydantic_core import to_json

    if isinstance(value, bytes | bytearray | memoryview):
        return f"[{len(value):,} bytes of binary data left out]"
    if isinstance(value, Iterator):
        value = list(itertools.islice(value, MAX_ITEMS + 1))
        if len(value) > MAX_ITEMS:
            value[-1] = f"[cut: items after the first {MAX_ITEMS:,} left out]"
    try:
        return to_json(value, inf_nan_mode="strings", fallback=_plain).decode()
    except Exception as error:
        outline = reprlib.Repr()
        outline.maxlevel, outline.maxstring, outline.maxother = 3, 500, 500
        outline.maxlist = outline.maxdict = outline.maxtuple = outline.maxset = 30
        return f"[not JSON ({error}); parts of this outline are left out]\n{outline.repr(value)}"


def _plain(value: Any) -> Any:
    if isinstance(value, Error):
        return {"error": value.message}
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):
        return dict(value)  # Any mapping, and rows of sqlite3.
    if hasattr(value, "__struct_fields__"):
        return {name: getattr(value, name) for name in value.__struct_fields__}
    if hasattr(value, "tolist"):  # numpy's text form hides most of an array.
        return value.tolist()
    return str(value)


def exception_text(error: BaseException) -> str:
    import traceback

    return "".join(traceback.format_exception_only(error)).strip()
