"""What one set of tools looks like from inside the sandbox."""

from collections.abc import Iterable, Mapping
from typing import Any

from peteos.engine.agent import Toolset
from peteos.repl.execution import Feed
from peteos.repl.lending import LentTool, external_modules, is_own
from peteos.repl.names import INVOKE, NOT_FROM_CODE, is_name
from peteos.repl.prelude import PRELUDE
from peteos.repl.shapes import classes_in
from peteos.repl.values import Entering
from peteos.tools import MethodTool, Tool
from peteos.tools.builtin import ENDING_TOOLS

START: Feed = (PRELUDE, None)


def annotations_of(tool: Tool) -> list[Any]:
    result = [tool.returns] if isinstance(tool, MethodTool) else []
    return [*tool.signature.annotations.values(), *result]


def methods_of(tools: Iterable[Tool]) -> list[Tool]:
    """Return those that code reaches through `self`."""
    return [tool for tool in tools if not isinstance(tool, LentTool) and tool.name not in NOT_FROM_CODE]


class Api:
    """`setup` is the source that gives code its `self`, its classes and its modules."""

    def __init__(self, tools: Toolset, class_name: str, settings: Mapping[str, Any]) -> None:
        methods = methods_of(tools.from_code.values())
        lent = [name for name, tool in tools.from_code.items() if isinstance(tool, LentTool)]
        imports = list(settings.get("imports", ()))
        self.modules = external_modules([name for name in imports if not is_own(name)], lent)
        self.classes: dict[str, type] = {}
        """By name. It grows as results bring more."""
        entering = Entering(self.classes)
        named = classes_in(annotation for tool in methods for annotation in annotations_of(tool))
        shapes = [entering.shape(cls) for cls in named if is_name(cls.__name__)]
        names = list(dict.fromkeys([INVOKE, *(tool.name for tool in methods)]))
        aliases = settings.get("import_aliases", {})
        lines = [
            "self = _peteos_bind(_peteos_given[0], _peteos_given[1])",
            *(f"{name} = self.{name}" for name in ENDING_TOOLS),
            *(f"{name} = _peteos_class(_peteos_given[2][{i}])" for i, (_, name, _) in enumerate(shapes)),
            *(f"import {name}" for name in imports if not is_own(name) or "." not in name),
            *(f"import {name} as {alias}" for name, alias in aliases.items()),
        ]
        self.setup: Feed = "\n".join(lines), {"_peteos_given": (class_name, names, shapes)}
