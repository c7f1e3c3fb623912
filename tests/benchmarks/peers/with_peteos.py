"""peteos with its defaults. A streamed run has an observer, since that is how a program gets the pieces."""

from functools import cache

import peteos


@cache
def agentic_class(url, model, stream, tools):
    peteos.configure(
        backends=[
            {"name": "mock", "url": url, "api_key": "sk-0123456789", "models": [model], "streaming": stream}
        ]
    )
    methods = {tool.__name__: peteos.tool(staticmethod(tool)) for tool in tools}
    finder = type("Finder", (peteos.AgenticObject,), {"__doc__": "You look things up.", **methods})
    return peteos.agentic_object(max_steps=1000)(finder)


def runner(url, model, stream, tools):
    finder = agentic_class(url, model, stream, tuple(tools))()

    async def run():
        if not stream:
            return await finder.invoke_agent("Go.")
        pieces = []
        with peteos.observe(lambda event: event.kind == "text_delta" and pieces.append(event.text)):
            await finder.invoke_agent("Go.")
        return "".join(pieces)

    return run


def maker(url, tools):
    return agentic_class(url, "1-1", False, tuple(tools))
