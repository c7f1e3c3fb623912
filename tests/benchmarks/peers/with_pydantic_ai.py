"""pydantic-ai, with one model client for all agents."""

from functools import cache

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

LIMITS = UsageLimits(request_limit=1000)


@cache
def chat(url, model):
    return OpenAIChatModel(model, provider=OpenAIProvider(base_url=url, api_key="sk-0123456789"))


def maker(url, tools, model="1-1"):
    shared = chat(url, model)
    return lambda: Agent(shared, tools=tools, instructions="You look things up.")


def runner(url, model, stream, tools):
    agent = maker(url, tools, model)()

    async def run():
        if not stream:
            return (await agent.run("Go.", usage_limits=LIMITS)).output
        async with agent.run_stream("Go.", usage_limits=LIMITS) as result:
            return "".join([text async for text in result.stream_text(delta=True, debounce_by=None)])

    return run
