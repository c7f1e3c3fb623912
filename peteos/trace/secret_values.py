"""Remembers the values of secret arguments, and hides them where they come up again."""

import json
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote, quote_plus

from peteos.backends.credentials import Secrets
from peteos.trace.secret_arguments import MASK, QUOTED_MASK, is_json, is_secret

_SHORTEST = 3
_DISTINCT = 6
_MOST = 1000
_CUT = "\n[cut: "
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +", re.IGNORECASE)
_WORD_BEFORE = re.compile(r"(?<=[^\W_])(?<!\\[nrt])")
_JSON_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"(\s*:)?|-?\d[\d.eE+-]*')


def is_distinct(value: str) -> bool:
    """Whether a text that holds the value is likely to hold it as the secret, and not by chance."""
    return len(value) >= _DISTINCT and not (value.isalpha() and is_secret(value))


def spellings(value: str) -> list[str]:
    """Return the ways in which results and tracebacks write a value."""
    value = value.strip()
    if len(value) < _SHORTEST:
        return []
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return [value]
    if scheme := _SCHEME.match(value):
        return spellings(value[scheme.end() :])
    data = value.encode(errors="replace")
    escaped = [json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]]
    twice = [json.dumps(form, ensure_ascii=False)[1:-1] for form in escaped]
    quoted = [quote(data), quote(data, safe=""), quote_plus(data)]
    return list(dict.fromkeys([value, *escaped, *twice, repr(data)[2:-1], *quoted]))


def present(text: str, values: Sequence[str]) -> list[str]:
    return [value for value in values if value in text] if len(values) <= _MOST else list(values)


def hide(text: str, values: Sequence[str]) -> str:
    """Mask each of the values in a text. Past the limit of values, mask all of it."""
    if len(values) > _MOST:
        return text and MASK
    places = [place for value in present(text, values) for place in _places(text, value)]
    if (cut := text.rfind(_CUT)) > 0:
        # The library may have shortened the text in the middle of a value.
        start = Secrets(values).unfinished(text[:cut])
        if cut - start >= _SHORTEST:
            places.append((start, cut))
    if not places:
        return text
    kept, copied = [], 0
    for start, end in sorted(places):
        if start >= copied:
            kept += [text[copied:start], MASK]
        copied = max(copied, end)
    return "".join([*kept, text[copied:]])


def _places(text: str, value: str) -> Iterator[tuple[int, int]]:
    anywhere, end = is_distinct(value), 0
    while (start := text.find(value, end)) >= 0:
        end = start + len(value)
        if anywhere or not (_WORD_BEFORE.match(text, start) or text[end : end + 1].isalnum()):
            yield start, end


def hide_in_json(text: str, values: Sequence[str]) -> str:
    """Like `hide`, but JSON keeps its keys and stays valid."""
    if not present(text, values):
        return text
    if not is_json(text):
        return hide(text, values)

    def hidden(piece: re.Match[str]) -> str:
        if piece[1]:
            return piece[0]
        if piece[0][0] != '"':
            return piece[0] if hide(piece[0], values) == piece[0] else QUOTED_MASK
        before = json.loads(piece[0])
        after = hide(before, values)
        return piece[0] if after == before else json.dumps(after, ensure_ascii=False)

    return _JSON_VALUE.sub(hidden, text)
