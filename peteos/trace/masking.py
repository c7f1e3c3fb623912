"""Hides the values of arguments that are named like secrets."""

import re
from functools import lru_cache

MASK = "[masked]"
_SECRET = re.compile(
    r"(^|_)(password|passwd|passphrase|secret|credential|authorization|cookie"
    r"|(api|access|private|secret|signing)_?key)s?(_value)?$|(^|_)(token|pwd)$"
)
# Text is scanned, not parsed: broken JSON is masked too, and all else keeps its exact bytes.
_PIECE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\]:,]|[^\s"{}\[\]:,]+', re.DOTALL)


@lru_cache(maxsize=1024)
def is_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[-. ]", "_", name).lower()
    return _SECRET.search(words) is not None


def mask(text: str) -> str:
    """Return JSON text with the value of each secret key, at any depth, replaced."""
    kept, position, key = [], 0, ""
    pieces = _PIECE.finditer(text)
    for piece in pieces:
        if piece[0] == ":" and is_secret(key[-80:].strip("\"'")) and (first := next(pieces, None)):
            end, depth = first.end(), int(first[0] in ("{", "["))
            while depth and (inner := next(pieces, None)):
                depth += (inner[0] in ("{", "[")) - (inner[0] in ("}", "]"))
                end = inner.end()
            kept += [text[position : first.start()], f'"{MASK}"']
            position = end
        key = piece[0]
    return "".join([*kept, text[position:]])
