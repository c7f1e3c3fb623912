"""Fills in a backend's `${VAR}`s, and keeps its keys out of what is shown."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from peteos._plain import to_json
from peteos.backends.entry import Backend, url_problem
from peteos.errors import ConfigError
from peteos.events.masking import MASK, keys

VARIABLE = re.compile(r"\$\{([^{}]*)\}")
SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|credential|^sig|^code$", re.IGNORECASE)
_SECRET_PARAM = re.compile(r"secret|passw|credential|access_key|_token$")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        forms = {form for value in values if len(value) > 3 for form in _spellings(value)}
        # Longest first, so that a key inside another leaves no part of the longer one.
        self.values = tuple(sorted(forms, key=len, reverse=True))

    @cached_property
    def find_opening(self) -> Callable[[str], object]:
        """Returns None for a text that neither holds a key nor ends in the start of one."""
        openings = {rf"{re.escape(value[0])}(?:{re.escape(value[1])}|\Z)" for value in self.values}
        return re.compile("|".join(sorted(openings)) or "(?!)").search

    def hide(self, text: str) -> str:
        for value in self.values:
            text = text.replace(value, MASK)
        return text

    def unfinished(self, text: str) -> int:
        """Return where an ending starts that more text could turn into a key, or else the length."""
        cut = len(text)
        for value in self.values:
            start = text.find(value[0], -len(value))
            while 0 <= start < cut and not value.startswith(text[start:]):
                start = text.find(value[0], start + 1)
            if 0 <= start < cut:
                cut = start
        return cut


class Credentials:
    """A backend's address and headers, ready to send. Raises ConfigError."""

    def __init__(self, backend: Backend) -> None:
        self._name = backend.name
        self.url = self._expand(backend.url or "", "url")
        self.api_key = self._expand(backend.api_key or "", "api_key")
        self.headers = {name: self._expand(text, f"headers.{name}") for name, text in backend.headers.items()}
        if backend.url and (problem := url_problem(self.url)):
            raise ConfigError(f"Backend {backend.name!r}, url: {problem}")
        self._found: list[str] = []
        self.protect(*secrets_of(backend))

    def protect(self, *values: str) -> None:
        self._found += values
        self.in_errors = Secrets(self._found)
        # Local servers are given words such as "ollama" for a key, and an answer may well hold that word.
        self.in_replies = Secrets(filter(is_unlike_a_word, self._found))
        keys.add(self.in_replies.values)

    def expand_secret_params(self, params: Mapping[str, Any]) -> dict[str, str]:
        """Return the params with which litellm logs in, such as `aws_secret_access_key`."""
        return {name: self._expand(text, f"params.{name}") for name, text in _secret_params(params).items()}

    def _expand(self, text: str, field: str) -> str:
        return fill_in_line(text, f"Backend {self._name!r}, {field}")


def fill_in(text: str, where: str) -> str:
    """Replace each `${VAR}`. Raises ConfigError."""

    def value(match: re.Match[str]) -> str:
        if not match[1].isidentifier():
            raise ConfigError(f"{where}: write a variable as ${{NAME}}.")
        if found := os.environ.get(match[1], "").strip():
            return found
        raise ConfigError(f"{where}: the environment variable {match[1]} is not set, or empty.")

    return VARIABLE.sub(value, text)


def fill_in_line(text: str, where: str) -> str:
    """`fill_in` for a URL or a header."""
    text = fill_in(text, where).strip()
    if _CONTROL.search(text):
        raise ConfigError(f"{where}: it holds a line break, a control character or a byte that is no text.")
    return text


def _spellings(value: str) -> tuple[str, ...]:
    """Return a key as it is, and as a URL and JSON hold it."""
    return value, quote(value, safe="", errors="replace"), to_json(value)[1:-1].decode()


def secrets_of(backend: Backend) -> Iterator[str]:
    """Yield what must not be shown, even of a backend that cannot be used. An unset variable is empty."""

    def filled(text: str) -> str:
        return VARIABLE.sub(lambda match: os.environ.get(match[1], "").strip(), text).strip()

    yield filled(backend.api_key or "")
    yield from url_secrets(filled(backend.url or ""))
    yield from map(filled, _secret_params(backend.params).values())
    for name, text in backend.headers.items():
        yield from [filled(match[0]) for match in VARIABLE.finditer(text)]
        if SECRET_NAME.search(name):
            yield from (filled(text), filled(text).rpartition(" ")[2])


def _secret_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: text for name, text in params.items() if isinstance(text, str) and _SECRET_PARAM.search(name)
    }


def url_secrets(url: str) -> list[str]:
    if "?" not in url and "@" not in url:
        return []
    try:
        parts = urlsplit(url)
    except ValueError:
        return []
    found = [value for name, value in parse_qsl(parts.query) if SECRET_NAME.search(name)]
    return [*found, unquote(parts.password or parts.username or "")]


def is_unlike_a_word(value: str) -> bool:
    mixed = any(map(str.isdigit, value)) and any(map(str.isalpha, value))
    return len(value) >= (8 if mixed else 16)
