"""Ids, JSON and text as every other part needs them."""

import itertools
import json
import os
from typing import Any

import msgspec

_encode = msgspec.json.Encoder().encode
_count = itertools.count(1)
_process = ""


def _name_process() -> None:
    global _process
    _process = os.urandom(6).hex()


_name_process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_name_process)


def new_id() -> str:
    """Return an id that no other call, in any process, returns."""
    return f"{_process}-{next(_count)}"


def to_json(value: Any) -> bytes:
    """Encode plain data and structs. Half a surrogate pair, which UTF-8 cannot hold, becomes `?`."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace")


def shorten(text: str, limit: int) -> str:
    """Cut text to `limit` characters, followed by a marker that says how much is missing."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[cut: {len(text) - limit:,} of {len(text):,} characters left out]"
