"""Finds and reads peteos.json."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from peteos._plain import read_users_text
from peteos.backends.entry import Backend, FieldError, Place, read_backends
from peteos.errors import ConfigError

FILE_NAME = "peteos.json"
MAX_BYTES = 256 * 1024

_TOKEN = r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][{},:]|[^][{},:\s/]+"""


def find_file() -> Path | None:
    """Return the file in use. One that `$PETEOS_CONFIG` names is returned even if it is missing."""
    if named := os.environ.get("PETEOS_CONFIG"):
        # The os.path forms never raise, for an unknown user or a folder that cannot be entered.
        path = Path(os.path.expanduser(named)).absolute()  # noqa: PTH111
        return path / FILE_NAME if os.path.isdir(path) else path  # noqa: PTH112
    for folder in _folders():
        if os.path.isfile(folder / FILE_NAME):  # noqa: PTH113
            return folder.absolute() / FILE_NAME
    return None


def user_folder() -> Path:
    from platformdirs import user_config_path

    return user_config_path("peteos", appauthor=False)


def _folders() -> Iterator[Path]:
    yield Path()
    yield user_folder()
    if os.name != "nt":  # There, any user may make \etc.
        yield Path("/etc/peteos")


def read_file(path: Path) -> tuple[Backend, ...]:
    """Return the file's backends. Raises a ConfigError that names the file, line and field."""
    text = read_text(path)
    try:
        return read_backends(parse(path, text))
    except FieldError as error:
        position = next((start for place, start in _places(text) if place == error.place), 0)
        raise ConfigError(f"{_at(path, text, position)}: {error}") from None


def parse(path: Path | str, text: str) -> object:
    """Return the JSON5 document, whatever it holds. A ConfigError names `path` and the line."""
    import json5

    try:
        document, problem, position = json5.parse(text, allow_duplicate_keys=False)
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply.") from None
    if problem:
        # Only a syntax error has a position of its own; a repeated key is found after the parse.
        problem, syntax = re.subn(r"^<string>:\d+ ", "", problem)
        if not syntax:
            position = _repeated_key(text)
        raise ConfigError(f"{_at(path, text, position)}: This is not valid JSON5. {problem}.")
    return document


def has_comments(text: str) -> bool:
    return any(match[0][0] == "/" for match in re.finditer(_TOKEN, text, re.DOTALL))


def read_text(path: Path) -> str:
    source = ", which $PETEOS_CONFIG names," if os.environ.get("PETEOS_CONFIG") else ""
    return read_users_text(path, MAX_BYTES, ConfigError, source)


def _at(path: Path | str, text: str, position: int) -> str:
    line = text.count("\n", 0, position) + 1
    return f"{path}, line {line}"


def _repeated_key(text: str) -> int:
    first: dict[Place, int] = {}
    return next((start for place, start in _places(text) if first.setdefault(place, start) != start), 0)


def _places(text: str) -> Iterator[tuple[Place, int]]:
    """Yield where each key and list item of a valid document starts. The parser keeps no positions."""
    place: list[str | int] = []
    starts_entry = False
    for match in re.finditer(_TOKEN, text, re.DOTALL):
        token = match[0]
        if token[0] == "/":
            continue
        if token in ("]", "}"):
            place.pop()
        elif starts_entry:
            place[-1] = place[-1] + 1 if isinstance(place[-1], int) else token.strip("\"'")
            yield tuple(place), match.start()
        if token in ("[", "{"):
            place.append(-1 if token == "[" else "")
        starts_entry = token in ("[", "{", ",")
