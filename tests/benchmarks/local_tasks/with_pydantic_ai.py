"""Gives a world to pydantic-ai, with what peteos offers unasked: a way to give up, and errors as results."""

import functools
import inspect

from pydantic_ai import Agent, ModelRetry, RunContext, Tool, ToolOutput, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from tests.benchmarks.local_tasks.tasks import GaveUp, prompt_of, sub_agents_of, tools_of

_GIVE_UP = "Give up, if the task cannot be done, and say why. This ends your turn."
_ANSWER = "Give the final answer, once the task is done. This ends your turn."


async def solve(world, task, mode, limits):
    return await _run(world, task.prompt, task.output, mode, limits)


async def _run(world, prompt, output, mode, limits):
    profile = ModelProfile(supports_forced_tool_choice=False) if mode == "auto" else None
    provider = OpenAIProvider(base_url=f"{limits.url}/v1", api_key="none")
    tools = [_tool(world, method) for method in tools_of(world)]
    tools += [_delegate(name, held, mode, limits) for name, held in sub_agents_of(world).items()]
    answer = str if output is str else ToolOutput(output, name="produce_output", description=_ANSWER)
    agent = Agent(
        OpenAIChatModel("bench", provider=provider, profile=profile),
        instructions=prompt_of(world),
        tools=tools,
        output_type=[answer, ToolOutput(GaveUp, name="produce_error", description=_GIVE_UP)],
        retries=limits.steps,
        model_settings={"temperature": 0, "max_tokens": limits.max_tokens, "timeout": limits.patience},
    )
    return (await agent.run(prompt, usage_limits=UsageLimits(request_limit=limits.steps))).output


def _tool(world, method):
    @functools.wraps(method)
    async def call(context, **arguments):
        try:
            result = method(**arguments)
        except Exception as error:
            raise ModelRetry(f"{type(error).__name__}: {error}") from error
        while world.inbox:
            context.enqueue(world.inbox.pop(0))
        return result

    signature = inspect.signature(method)
    context = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=RunContext)
    call.__signature__ = signature.replace(parameters=[context, *signature.parameters.values()])
    call.__annotations__ = {"context": RunContext, **method.__annotations__}
    return Tool(call, takes_ctx=True, sequential=True)


def _delegate(name, world, mode, limits):
    async def ask(prompt: str) -> str:
        answer = await _run(world, prompt, str, mode, limits)
        if isinstance(answer, GaveUp):
            raise ModelRetry(f"{name} could not do the task: {answer.message}")
        return answer

    description = (
        f"Give a task to the sub-agent {name} and get its answer. It sees only your prompt, so include all "
        f"that it needs. Its instructions: {prompt_of(world)}"
    )
    return Tool(ask, name=f"ask_{name}", description=description)
