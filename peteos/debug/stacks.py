"""Describes failures and live stacks in terms of the user's code, without the host's own frames."""

import sys
import sysconfig
import traceback
from itertools import dropwhile
from pathlib import Path
from types import FrameType

from msgspec import Struct

from peteos.debug.commands import Problem
from peteos.tools import MethodTool
from peteos.tools.results import exception_text

_MACHINERY = ("peteos", "workbench", "qasync", "asyncio", "importlib", "_frozen_importlib")
_MAX_FRAMES = 100


class CommandError(Exception):
    """A command cannot be carried out. The message says all, so no traceback is shown."""


class Busy(Struct, frozen=True):
    """User code that is holding a host's thread."""

    name: str
    stack: str


def _is_machinery(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in _MACHINERY


def problem_of(error: BaseException) -> Problem:
    """Say what went wrong, and point at the innermost line that the user wrote."""
    if isinstance(error, CommandError):
        return Problem(str(error))
    start = error.__traceback__
    while start and _is_machinery(start.tb_frame):
        start = start.tb_next
    text = "".join(traceback.format_exception(type(error), error, start))
    if isinstance(error, SyntaxError):
        return Problem(f"{type(error).__name__}: {error.msg}", text, error.filename or "", error.lineno or 0)
    installed = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<")
    places = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(start) if not _is_machinery(f)]
    own = [place for place in places if not place[0].startswith(installed)] or places or [("", 0)]
    return Problem(exception_text(error), text, *own[-1])


def busy_with(thread_id: int) -> Busy | None:
    """Return what another thread is running at this moment, or None if it has ended."""
    innermost = sys._current_frames().get(thread_id)
    if innermost is None:
        return None
    frames = list(traceback.walk_stack(innermost))[::-1]
    shown = list(dropwhile(lambda entry: _is_machinery(entry[0]), frames)) or frames
    code = shown[0][0].f_code
    name = Path(code.co_filename).name if code.co_name == "<module>" else code.co_qualname
    for index, (frame, _) in enumerate(frames):
        if frame.f_code is MethodTool.call.__code__:
            local = frame.f_locals
            name, shown = (
                f"{type(local['owner']).__name__}.{local['self'].name}",
                frames[index + 1 :] or shown,
            )
    return Busy(name, "".join(traceback.StackSummary.extract(iter(shown[-_MAX_FRAMES:])).format()))
