"""Moves what is large or repeats out of an event's JSON, and puts it back.

The JSON refers to it with an object of one key: `$text`, `$message` or `$list`.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec import to_builtins

from peteos._plain import to_json

BIG_TEXT = 1024
_SHORT_LIST = 16
_PIECE = 8
"""How many items a piece of a list has, on average."""


def pack(value: Any, texts: dict[str, bytes]) -> str:
    """Return an event or message as JSON. Its long strings go into `texts`, by hash."""
    data = to_json(value)
    if len(data) > BIG_TEXT:
        data = to_json(_move_texts(to_builtins(value), texts))
    return data.decode()


def _move_texts(value: Any, texts: dict[str, bytes]) -> Any:
    if isinstance(value, str):
        if len(value) <= BIG_TEXT:
            return value
        data = value.encode(errors="replace")
        digest = hashlib.sha256(data).hexdigest()
        texts[digest] = data
        return {"$text": digest}
    if isinstance(value, dict):
        return {key: _move_texts(inner, texts) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_move_texts(inner, texts) for inner in value]
    return value


def pack_ids(ids: Sequence[str], pieces: dict[str, str]) -> Any:
    """Return what stands for a list of ids. Its pieces go into `pieces`, by hash.

    Each trimmed request lists nearly the same messages as the one before. Pieces end where their content
    says, so the two lists share all but a few, and the file does not grow with the square of the run.
    """
    depth = 0
    while len(ids) > _SHORT_LIST:
        texts = [" ".join(piece) for piece in _split(ids)]
        ids = [hashlib.sha256(text.encode()).hexdigest()[:24] for text in texts]
        pieces.update(zip(ids, texts, strict=True))
        depth += 1
    return {"$list": [depth, *ids]} if depth else ids


def _split(items: Sequence[str]) -> Iterator[Sequence[str]]:
    start = 0
    for index, item in enumerate(items):
        if index > start and zlib.crc32(item.encode()) % _PIECE == 0:
            yield items[start : index + 1]
            start = index + 1
    if start < len(items):
        yield items[start:]


def unpack(value: Any, resolve: Callable[[str, Any], Any]) -> Any:
    """Return decoded JSON with each reference replaced by `resolve(key, target)`."""
    if isinstance(value, list):
        return [unpack(inner, resolve) for inner in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (key := next(iter(value))) in ("$text", "$message", "$list"):
        return resolve(key, value[key])
    return {key: unpack(inner, resolve) for key, inner in value.items()}
