"""Finds the Python source in the calls that carry some."""

from collections.abc import Mapping
from typing import Any

import msgspec

from peteos.repl.names import DEFINE_FUNCTION, PYTHON_EXEC

CODE_ARGUMENTS: Mapping[str, tuple[str, ...]] = {PYTHON_EXEC: ("code",), DEFINE_FUNCTION: ("code", "tests")}
"""By tool, the arguments that are source."""


def code_in(tool: str, arguments: str) -> dict[str, str]:
    """Return each piece of source in a call's JSON, by argument. A malformed call has none."""
    if tool not in CODE_ARGUMENTS:
        return {}
    try:
        given = msgspec.json.decode(arguments, type=dict[str, Any])
    except (ValueError, msgspec.DecodeError, RecursionError):
        return {}
    return {name: given[name] for name in CODE_ARGUMENTS[tool] if isinstance(given.get(name), str)}
