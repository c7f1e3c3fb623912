"""The settings of `@agentic_object` that give an object more tools than its methods."""

from collections.abc import Callable, Iterable
from functools import cached_property
from importlib import import_module
from typing import Any

from peteos.tools import Tool

INVOKE_SUB_AGENT = "invoke_sub_agent"


class Source:
    """`function` of `module` takes a Definition, an object and its Role, and returns tools.

    It is called at each step, with None for the object if only the class is inspected. While nothing
    changes it should return the same Tool objects, so that their offer is built once. The module is
    imported on first use, so a class without the setting pays nothing.
    """

    def __init__(self, module: str, function: str, *names: str) -> None:
        self._module, self._function = module, function
        self.names = names
        """What no method's tool may be called while the setting is on."""

    @cached_property
    def tools(self) -> Callable[[Any, Any, Any], Iterable[Tool]]:
        function: Callable[..., Iterable[Tool]] = getattr(import_module(self._module), self._function)
        return function


SOURCES = {
    "invoke_sub_agents": Source("peteos.objects.agent", "delegation_tools", INVOKE_SUB_AGENT),
}
"""By the setting that turns each one on."""
