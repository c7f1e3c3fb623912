"""agno, with telemetry off and one model client for all agents."""

from functools import cache

from agno.agent import Agent
from agno.models.openai import OpenAIChat


@cache
def chat(url, model):
    return OpenAIChat(id=model, base_url=url, api_key="sk-0123456789")


def maker(url, tools, model="1-1"):
    shared = chat(url, model)
    return lambda: Agent(model=shared, tools=tools, instructions="You look things up.", telemetry=False)


def runner(url, model, stream, tools):
    agent = maker(url, tools, model)()

    async def run():
        if not stream:
            return (await agent.arun("Go.")).content
        events = agent.arun("Go.", stream=True)
        return "".join([event.content or "" async for event in events if event.event == "RunContent"])

    return run
