"""Decides which breakpoints a run has reached."""

from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

from peteos._plain import shorten
from peteos.debug.breaking.commands import Breakpoint
from peteos.debug.breaking.spots import Spot
from peteos.debug.breaking.watching import fingerprint
from peteos.debug.instances.peeking import preview
from peteos.debug.stacks import problem_of

_REASON_CHARS = 300
_UNSET = "(not set)"


class Hit(NamedTuple):
    id: str
    reason: str = ""
    """What the place of the pause does not already say."""
    problem: str = ""


class _Reading(NamedTuple):
    marks: list[Any] | None
    text: str
    problem: str = ""


@lru_cache(256)
def _compiled(source: str) -> CodeType:
    return compile(source.strip(), "<breakpoint>", "eval", dont_inherit=True)


def hits(breakpoints: tuple[Breakpoint, ...], spot: Spot) -> list[Hit]:
    found = []
    for each in breakpoints:
        if not _covers(each, spot):
            continue
        hit = _changed(each, spot) if each.when == "attribute" else _reached(each, spot)
        if hit is None or (each.tool and not (spot.call and spot.call.name == each.tool)):
            continue
        try:
            if hit.problem or _holds(each, spot):
                found.append(hit)
        except BaseException as error:  # User code may call sys.exit().
            problem = f"The condition `{each.condition}` failed. {problem_of(error).message}"
            found.append(Hit(each.id, "A condition is broken", problem))
    return found


def read_attributes(breakpoints: tuple[Breakpoint, ...], spot: Spot) -> None:
    """Start watching from here, so that what the user did during a pause is no hit."""
    for each in breakpoints:
        if each.when == "attribute" and _covers(each, spot):
            _changed(each, spot)


def _covers(breakpoint: Breakpoint, spot: Spot) -> bool:
    name = breakpoint.class_name
    return breakpoint.object in ("", spot.run.agent.id) and (
        not name or any(base.__name__ == name for base in type(spot.run.object).__mro__)
    )


def _reached(breakpoint: Breakpoint, spot: Spot) -> Hit | None:
    if breakpoint.when == spot.point:
        return Hit(breakpoint.id)
    if breakpoint.when == "error" and (error := spot.error) is not None:
        return Hit(breakpoint.id, shorten(error, _REASON_CHARS) or "Error")
    if breakpoint.when == "queued" and spot.point == "request" and spot.run.queue:
        return Hit(breakpoint.id, "A message is queued")
    return None


def _holds(breakpoint: Breakpoint, spot: Spot) -> bool:
    if not breakpoint.condition.strip():
        return True
    code, names = _compiled(breakpoint.condition), spot.names()
    if breakpoint.when == "queued":
        return any(eval(code, names | {"result": message.text}) for message in tuple(spot.run.queue))
    return bool(eval(code, names))


def _changed(breakpoint: Breakpoint, spot: Spot) -> Hit | None:
    name, key = breakpoint.attribute, (breakpoint, "watch")
    before: _Reading | None = spot.run.notes.get(key)
    now = spot.run.notes[key] = _read(name, spot.run.object)
    if now.problem:
        # Once a run, or it could not take a step.
        told = before is not None and before.problem
        return None if told else Hit(breakpoint.id, "An attribute cannot be watched", now.problem)
    if before is None or before.problem or before.marks == now.marks:
        return None
    change = f": {before.text} → {now.text}" if before.text != now.text else " changed"
    return Hit(breakpoint.id, name + change)


def _read(attribute: str, owner: object) -> _Reading:
    try:
        try:
            value = eval(_compiled(f"self.{attribute}"), {"self": owner})
        except (AttributeError, LookupError):
            return _Reading(None, _UNSET)
        return _Reading(fingerprint(value), preview(value)[:_REASON_CHARS])
    except BaseException as error:
        return _Reading(None, "", f"`self.{attribute}` cannot be watched. {problem_of(error).message}")
