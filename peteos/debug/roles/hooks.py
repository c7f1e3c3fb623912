"""Finds the functions that could be prompt hooks, and knows each hook by an id."""

import inspect
import re
from collections.abc import Callable
from types import FunctionType

from peteos.debug.roles.commands import HookInfo
from peteos.debug.stacks import CommandError

Hook = Callable[[], str]

# The annotation may be a string, so it is read as one. `str | None` passes, and `list[str]` does not.
_MAY_BE_TEXT = re.compile(r"\b(str|Any)\b(?!.*])|Optional\[str]")


class Hooks:
    def __init__(self, functions: Callable[[], dict[str, FunctionType]]) -> None:
        self._functions = functions
        self._offered: dict[str, Hook] = {}
        self._held: dict[str, Hook] = {}
        """What code registered and no module offers: lambdas, methods, functions from before a reload."""

    def look(self) -> tuple[HookInfo, ...]:
        """Go through the modules as they are now."""
        self._offered = {id: each for id, each in self._functions().items() if _could_be_hook(each)}
        return tuple(
            HookInfo(id, (inspect.getdoc(hook) or "").partition("\n")[0])
            for id, hook in self._offered.items()
        )

    def find(self, id: str) -> Hook:
        if id not in self._held and id not in self._offered:
            raise CommandError(f"The hook {id} is in no open file. Open its file, or remove the hook.")
        return self._held[id] if id in self._held else self._offered[id]

    def id_of(self, hook: Hook) -> str:
        for id, known in (*self._offered.items(), *self._held.items()):
            if known is hook:
                return id
        name = getattr(hook, "__qualname__", type(hook).__name__)
        id = f"{getattr(hook, '__module__', '')}:{name} #{len(self._held) + 1}"
        self._held[id] = hook
        return id


def _could_be_hook(value: FunctionType) -> bool:
    if inspect.iscoroutinefunction(value) or inspect.isgeneratorfunction(value):
        return False
    try:
        signature = inspect.signature(value)
        signature.bind()
    except (TypeError, ValueError, NameError):
        return False
    returns = signature.return_annotation
    return returns is signature.empty or bool(_MAY_BE_TEXT.search(str(returns)))
