"""What each field of a role accepts. A check returns the value to keep, or raises ValueError."""

import re
from collections.abc import Callable
from typing import Any

from peteos.persona.environments import ENVIRONMENTS

Check = Callable[[Any], Any]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"must be text, not {value!r}")
    return value


def _name(value: Any) -> str:
    if not _text(value).strip():
        raise ValueError("must not be empty")
    return str(value)


def _pattern(value: Any) -> str:
    try:
        re.compile(_text(value))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"has {value!r}, which is not a regular expression: {error}") from None
    return str(value)


def _hook(value: Any) -> Any:
    if not callable(value):
        raise ValueError(f"takes functions, which only code can supply, not {value!r}")
    return value


def _optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def _list_of(check: Check) -> Check:
    def each(value: Any) -> list[Any]:
        if not isinstance(value, list | tuple | set | frozenset):
            raise ValueError(f"must be a list, such as [{value!r}]")
        return [check(item) for item in value]

    return each


def _one_of(*choices: str) -> Check:
    def among(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"must be {' or '.join(map(repr, choices))}, not {value!r}")
        return value

    return among


def _at_least(minimum: int) -> Check:
    def count(value: Any) -> int:
        if type(value) is not int or value < minimum:
            raise ValueError(f"must be a whole number, {minimum} or more, not {value!r}")
        return value

    return count


CHECKS: dict[str, Check] = {
    "name": _name,
    "description": _optional(_text),
    "system_prompt": _optional(_text),
    "system_prompt_hooks": lambda value: [] if value is None else _list_of(_hook)(value),
    "required_tools": _optional(_list_of(_name)),
    "execution_environment": lambda value: _one_of(*ENVIRONMENTS)(value),  # The registry may grow.
    "model": _pattern,
    "auto_approve_tools": _optional(_list_of(_name)),
    "tool_filter": _optional(_list_of(_pattern)),
    "behavior_policy": _one_of("responsive", "continuous"),
    "max_truncation_retries": _at_least(0),
    "max_output_turns": _at_least(1),
    "max_output_attempts": _at_least(1),
    "max_steps": _at_least(1),
    "on_overflow": _one_of("shorten_results", "forget_oldest"),
    "max_result_chars": _at_least(1),
}
