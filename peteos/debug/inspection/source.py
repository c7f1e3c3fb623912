"""Finds a tool's source as it was imported, whatever its file holds now."""

import inspect
import io
import textwrap
from tokenize import TokenError

from peteos.debug.importing.sources import Source as Loader
from peteos.debug.inspection.commands import Source
from peteos.tools import MethodTool


def tool_source(tool: MethodTool) -> Source:
    try:
        function = inspect.unwrap(tool.function)
        file, loader = inspect.getfile(function), getattr(function, "__globals__", {}).get("__loader__")
        if isinstance(loader, Loader) and loader.path == file:
            number = function.__code__.co_firstlineno
            whole = io.StringIO(loader.get_source(loader.name)).readlines()
            lines = inspect.getblock(whole[number - 1 :])
        else:
            lines, number = inspect.getsourcelines(function)
    except (OSError, TypeError, SyntaxError, TokenError):
        return Source(problem="Python has no source for this tool.")
    return Source(textwrap.dedent("".join(lines)), f"{file}:{number}")
