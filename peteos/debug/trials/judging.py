"""Says whether a trial passed."""

import asyncio
import sys
from inspect import isawaitable
from typing import Any

from peteos.debug.stacks import CommandError, problem_of
from peteos.debug.trials.commands import Verdict
from peteos.errors import Error
from peteos.tools.results import result_text


class Check:
    def __init__(self, source: str) -> None:
        try:
            self._code = (
                compile(source.strip(), "<check>", "eval", dont_inherit=True) if source.strip() else None
            )
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise CommandError(f"The check is not a Python expression. {problem_of(error).message}") from None

    async def judge(self, owner: object, result: Any) -> tuple[Verdict, str]:
        """The check sees the names of the object's module too."""
        gave_up = isinstance(result, Error)
        note = f"No answer: {result.message}" if gave_up else result_text(result, consume=False)
        if self._code is None:
            return "failed" if gave_up else "passed", note
        names = getattr(sys.modules.get(type(owner).__module__), "__dict__", {})
        try:
            value = eval(self._code, {**names, "self": owner, "result": result})
            if isawaitable(value):
                value = await value
            if callable(value):
                raise TypeError("it gave a function, which is always true. Call it.")
            return "passed" if value else "failed", note
        except asyncio.CancelledError:
            raise
        except BaseException as error:  # User code may call sys.exit().
            if gave_up and _reads_the_answer(error, self._code.co_names):
                return "failed", note
            return "broken", problem_of(error).message


def _reads_the_answer(error: BaseException, names: tuple[str, ...]) -> bool:
    """A sound check of an answer raises when it is given an Error instead."""
    if isinstance(error, AttributeError):
        return isinstance(error.obj, Error)
    return isinstance(error, TypeError) and "result" in names
