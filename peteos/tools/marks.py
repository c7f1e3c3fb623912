"""`@tool` and `@sandbox` mark a method, and leave it callable as it was."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, overload

from msgspec import Struct
from msgspec.structs import replace

from peteos.errors import ToolDefinitionError
from peteos.tools.hints import local_names

F = TypeVar("F", bound=Callable[..., Any])
TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_MARK = "__peteos_tool__"


class Mark(Struct, frozen=True):
    name: str | None = None
    description: str | None = None
    requires_approval: bool = False
    thread: bool = False
    names: dict[str, Any] = {}
    """What its annotations may name in the functions around its class."""
    code_only: bool = False


def _unbound(member: Any) -> Any:
    return member.__func__ if isinstance(member, staticmethod | classmethod) else member


def mark_of(member: object) -> Mark | None:
    function = _unbound(member)
    mark = getattr(function, "__dict__", {}).get(_MARK) if callable(function) else None
    return mark if isinstance(mark, Mark) else None


def _check_name(name: str) -> None:
    if not TOOL_NAME.fullmatch(name):
        raise ToolDefinitionError(
            f"{name!r} cannot name a tool: providers take 1 to 64 ASCII letters, digits, '_' or '-'. "
            "Give it another with @tool(name=...)."
        )


@overload
def tool(method: F, /) -> F: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    requires_approval: bool = False,
    thread: bool = False,
) -> Callable[[F], F]: ...
def tool(
    method: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    requires_approval: bool = False,
    thread: bool = False,
) -> Any:
    """Offer a method to its object's agent.

    Args:
        name: What the model calls it. The method's name by default.
        description: What the model is told. The docstring by default.
        requires_approval: Deny the call unless an approver allows it.
        thread: Run a sync method on a thread of its own, so that it does not block the event loop.
    """
    return _marker(method, Mark(name, description, requires_approval, thread))


@overload
def sandbox(method: F, /) -> F: ...
@overload
def sandbox(
    *,
    name: str | None = None,
    description: str | None = None,
    requires_approval: bool = False,
    thread: bool = False,
) -> Callable[[F], F]: ...
def sandbox(
    method: Any = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    requires_approval: bool = False,
    thread: bool = False,
) -> Any:
    """Offer a method to the code that its object's agent writes, and not as a tool. See `tool`."""
    return _marker(method, Mark(name, description, requires_approval, thread, code_only=True))


def _marker(method: Any, mark: Mark) -> Any:
    decorator = "@sandbox" if mark.code_only else "@tool"

    def apply(member: Any) -> Any:
        function = _unbound(member)
        if not callable(function):
            raise ToolDefinitionError(
                f"{decorator} goes on a method, not on {member!r}. "
                f"Its options are named: {decorator}(name=...)."
            )
        _check_name(function.__name__ if mark.name is None else mark.name)
        earlier = mark_of(function)
        # A second mark goes on a wrapper, or it would also change the tool that has the first.
        marked = _default_runner(_wrapped(function, function) if earlier else function)
        names = earlier.names if earlier else _names_for(function)
        setattr(marked, _MARK, replace(mark, names=names))
        return marked if function is member else type(member)(marked)

    return apply if method is None else apply(method)


def _names_for(function: Any) -> dict[str, Any]:
    qualname = getattr(function, "__qualname__", "")
    if "<locals>" not in qualname:
        return {}
    texts = [hint for hint in getattr(function, "__annotations__", {}).values() if isinstance(hint, str)]
    return local_names(qualname, " ".join(texts))


def _wrapped(function: Any, body: Callable[..., Any]) -> Any:
    """Return a new function that looks like `function` and calls `body`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return body(*args, **kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await body(*args, **kwargs)

    return wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


def _default_runner(function: Any) -> Any:
    """Let ordinary code leave out a `runner` parameter that has no default."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or "runner" not in code.co_varnames:
        return function
    signature = inspect.signature(function)
    runner = signature.parameters.get("runner")
    if runner is None or runner.default is not runner.empty:
        return function
    index = list(signature.parameters).index("runner") if runner.kind is not runner.KEYWORD_ONLY else None

    def supply(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return kwargs if index is not None and len(args) > index else {"runner": None, **kwargs}

    return _wrapped(function, lambda *args, **kwargs: function(*args, **supply(args, kwargs)))
