"""Gives a world to peteos."""

import functools
import inspect

from peteos import AgenticObject, Error, agentic_object, configure, tool
from tests.benchmarks.local_tasks.tasks import GaveUp, prompt_of, sub_agents_of, tools_of


async def solve(world, task, mode, limits):
    backend = {"name": "bench", "url": limits.url, "tool_calling": mode, "max_tokens": limits.max_tokens}
    configure(backends=[{**backend, "params": {"temperature": 0}, "read_timeout": limits.patience}])
    answer = await _object(world, limits).invoke_agent(task.prompt, output_schema=task.output)
    # A run that the library ended, at a limit, is not the model's finding that the task cannot be done.
    if isinstance(answer, Error) and not answer.message.startswith("The model "):
        return GaveUp(answer.message)
    return answer


def _object(world, limits):
    members = {method.__name__: _tool(world, method) for method in tools_of(world)}
    kind = type(type(world).__name__, (AgenticObject,), {"__doc__": prompt_of(world), **members})
    made = agentic_object(invoke_sub_agents=True, max_steps=limits.steps)(kind)()
    for name, held in sub_agents_of(world).items():
        setattr(made, name, _object(held, limits))
    return made


def _tool(world, method):
    @functools.wraps(method.__func__)
    def call(self, *, runner, **arguments):
        result = method(**arguments)
        while world.inbox:
            runner.queue_message_nowait(world.inbox.pop(0))
        return result

    signature = inspect.signature(method.__func__)
    runner = inspect.Parameter("runner", inspect.Parameter.KEYWORD_ONLY)
    call.__signature__ = signature.replace(parameters=[*signature.parameters.values(), runner])
    return tool(call)
