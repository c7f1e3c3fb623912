"""openai-agents on chat completions, with tracing off and one model client for all agents."""

from functools import cache

from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

set_tracing_disabled(True)
wrapped = cache(function_tool)


@cache
def chat(url, model):
    return OpenAIChatCompletionsModel(model, AsyncOpenAI(base_url=url, api_key="sk-0123456789"))


def maker(url, tools, model="1-1"):
    shared, offered = chat(url, model), [wrapped(tool) for tool in tools]
    return lambda: Agent(name="Finder", model=shared, tools=offered, instructions="You look things up.")


def runner(url, model, stream, tools):
    agent = maker(url, tools, model)()

    async def run():
        if not stream:
            return (await Runner.run(agent, "Go.", max_turns=1000)).final_output
        events = Runner.run_streamed(agent, "Go.", max_turns=1000).stream_events()
        raw = [event.data async for event in events if event.type == "raw_response_event"]
        return "".join(data.delta for data in raw if data.type == "response.output_text.delta")

    return run
