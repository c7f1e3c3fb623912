"""Finds the keys that are written out in a backend's entry."""

import re
from collections.abc import Callable
from typing import Any

from peteos.backends.credentials import SECRET_NAME, is_unlike_a_word
from peteos.backends.entry import Place

Swap = Callable[[Place, str], str]
"""Gets a key and its place, and returns what stands there instead."""

HIDDEN = re.compile(r"\[hidden \d+\]")
REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)

_BRANDED = re.compile(
    r"(?<![\w-])(?:(?:sk-|gsk_|xai-|hf_|AIza|pplx-|nvapi-|ghp_|github_pat_)[\w-]{16,}|A[KS]IA[A-Z0-9]{16})"
    r"|\[hidden \d+\]"
)
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{20}")
_SCHEME = re.compile(r"(?:(?:bearer|basic|token|key|api-?key) +)?", re.IGNORECASE)
_LOGIN = re.compile(r"^((?:[^/]*//)?)([^/?#]*)(?=@)")
_QUERY = re.compile(r"(?<=[?&#])([^?=&#]+)=([^&#]+)")
_NAMES = ("name", "api_type", "models", "model_priorities", "local")


def looks_like_key(text: str) -> bool:
    return bool(_BRANDED.search(text) or _RANDOM.search(text))


def swap_keys(value: Any, swap: Swap, place: Place = ()) -> Any:
    """Return a copy of an entry with each key replaced. The entry need not be valid."""
    if isinstance(value, dict):
        return {name: swap_keys(item, swap, (*place, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [swap_keys(item, swap, (*place, index)) for index, item in enumerate(value)]
    if not isinstance(value, str) or not place:
        return value
    if place[0] == "url" or (place[0] not in ("api_key", "headers") and "://" in value):
        return _in_url(value, swap, place)
    named = any(SECRET_NAME.search(str(step)) for step in place)
    if place[0] == "api_key":
        return _whole(value, swap, place)
    if place[0] == "headers":
        scheme = _start(value)
        if named or scheme or looks_like_key(value):
            return scheme + _whole(value[len(scheme) :], swap, place)
    elif place[0] not in _NAMES and named and (place[0] != "params" or _is_secret_param(place, value)):
        return _whole(value, swap, place)
    return _BRANDED.sub(lambda match: swap(place, match[0]), value)


def _is_secret_param(place: Place, value: str) -> bool:
    # `eos_token` and its like are named as keys are.
    return is_unlike_a_word(value) or bool(re.search("secret|passw", str(place[-1])))


def _start(header: str) -> str:
    return match[0] if (match := _SCHEME.match(header)) else ""


def _whole(text: str, swap: Swap, place: Place) -> str:
    """All but the variables in the text is secret."""
    parts = REFERENCE.split(text)
    for index, part in enumerate(parts):
        if index % 2:
            parts[index] = swap(place, part) if _BRANDED.search(part) else f"${{{part}}}"
        elif any(map(str.isalnum, part)) and not (len(parts) > 1 and _SCHEME.fullmatch(part)):
            parts[index] = swap(place, part)
    return "".join(parts)


def _in_url(url: str, swap: Swap, place: Place) -> str:
    def login(match: re.Match[str]) -> str:
        user, colon, password = match[2].partition(":")
        if not password or looks_like_key(user):
            user = _whole(user, swap, (*place, "user"))
        return match[1] + user + colon + _whole(password, swap, (*place, "password"))

    def query(match: re.Match[str]) -> str:
        if SECRET_NAME.search(match[1]) or looks_like_key(match[2]):
            return f"{match[1]}={_whole(match[2], swap, (*place, match[1]))}"
        return match[0]

    start = _LOGIN.match(url)
    rest = url[start.end() :] if start else url
    path, tail = re.split(r"(?=[?#])|\Z", rest, maxsplit=1)
    path = _BRANDED.sub(lambda match: swap(place, match[0]), path)
    return (login(start) if start else "") + path + _QUERY.sub(query, tail)
