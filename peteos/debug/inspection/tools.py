"""Describes each tool of a class."""

from collections.abc import Iterator

from peteos._plain import to_json
from peteos.debug.inspection.commands import ToolReport
from peteos.debug.inspection.origins import Inspected
from peteos.debug.inspection.states import state_of
from peteos.engine.agent import is_visible
from peteos.errors import ToolDefinitionError
from peteos.objects.delegation import delegation_tool
from peteos.repl.names import PYTHON_EXEC
from peteos.tools import MethodTool, Tool
from peteos.tools.builtin import ERROR_TOOL, INVOKE_SUB_AGENT, PRODUCE_OUTPUT, output_tool
from peteos.tools.results import exception_text

_BUILT_IN_NOTES = {
    INVOKE_SUB_AGENT: "Offered only while the object holds sub-agents, which it then lists.",
    PRODUCE_OUTPUT: "The type of its answer is each run's output schema.",
}


def tools_of(inspected: Inspected) -> Iterator[Tool]:
    """Those that the filter hides too."""
    yield from inspected.definition.tools.values()
    added = inspected.definition.added_tools(inspected.owner, inspected.role)
    yield from added
    is_listed = any(tool.name == INVOKE_SUB_AGENT for tool in added)
    if inspected.definition.settings.get("invoke_sub_agents") and not is_listed:
        yield delegation_tool({})
    yield from (output_tool(None), ERROR_TOOL)


def _runs_code(inspected: Inspected) -> bool:
    """A function can be loaded by the program, so it counts even if the filter hides define_function."""
    settings = inspected.definition.settings
    executes = settings.get("allow_code_execution") and is_visible(PYTHON_EXEC, inspected.role.tool_filter)
    return bool(executes or settings.get("define_functions"))


def report(tool: Tool, inspected: Inspected) -> ToolReport:
    description = schema = problem = defined_in = ""
    try:
        description = tool.description
        schema = to_json(tool.signature.schema).decode()
    except ToolDefinitionError as error:
        problem = str(error)
    except Exception as error:  # A user's type may raise anything while its schema is built.
        problem = f"{tool.name} cannot be a tool: {exception_text(error)}"
    notes = ["It runs on a thread of its own."] if tool.thread else []
    if isinstance(tool, MethodTool):
        defined_in = next(cls.__name__ for cls in inspected.cls.__mro__ if tool.attribute in vars(cls))
    elif tool.name in _BUILT_IN_NOTES:
        notes.append(_BUILT_IN_NOTES[tool.name])
    state = state_of(tool, inspected.role, runs_code=_runs_code(inspected))
    return ToolReport(tool.name, state, description, schema, defined_in, tuple(notes), problem)
