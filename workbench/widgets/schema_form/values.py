"""Values to text and back, without loss. Each reader raises ValueError with what to mend."""

import json
import math
import re
import sys
from typing import Any

from peteos.debug import visible
from workbench.widgets.format import clip

_INTEGER = re.compile(r"[+-]?[0-9]+")
_DECIMAL = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


def write_json(value: Any) -> str:
    """One line, with hidden characters as escapes."""
    return visible(json.dumps(value, ensure_ascii=False))


def read_json(text: str) -> Any:
    try:
        return json.loads(
            text,
            object_pairs_hook=_unique,
            parse_int=read_integer,
            parse_float=read_number,
            parse_constant=read_number,
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON at line {error.lineno}, column {error.colno} ({error.msg})") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None


def read_integer(text: str) -> int:
    if not _INTEGER.fullmatch(text.strip()):
        raise ValueError("enter a whole number")
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"Python reads {sys.get_int_max_str_digits():,} digits at most") from None


def read_number(text: str) -> int | float:
    """What is written without a point stays an int, and so keeps all its digits."""
    text = text.strip()
    if _INTEGER.fullmatch(text):
        return read_integer(text)
    if not _DECIMAL.fullmatch(text) or not math.isfinite(number := float(text)):
        raise ValueError("enter a finite number, such as 2.5")
    return number


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {clip(write_json(key), 80)} is given twice")
        found[key] = value
    return found
