"""The mock model. Its name, `STEPS-CHUNKS`, says how many steps a run takes and how long its answer is."""

import asyncio
import json
from collections import Counter

from aiohttp import web

USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
tally = Counter()


def frame(kind, choices, **more):
    return json.dumps({"id": "r", "object": kind, "created": 1, "model": "m", "choices": choices, **more})


def chunk(finish=None, **delta):
    return frame("chat.completion.chunk", [{"index": 0, "delta": delta, "finish_reason": finish}])


async def complete(request):
    body = await request.json()
    steps, chunks = map(int, body["model"].split("-"))
    results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    step = len(results)
    tally.update(
        requests=1,
        streamed=int(bool(body.get("stream"))),
        tools=sum(tool["function"]["name"].startswith("look_") for tool in body["tools"]),
        results=sum(text.startswith(f"row {number}:") for number, text in enumerate(results)),
        result_chars=sum(map(len, results)),
    )
    if last := step == steps - 1:
        message, parts = {"content": "word " * chunks}, [chunk(content="word ")] * chunks
    else:
        arguments = json.dumps({"row": step, "column": "price"})
        function = {"name": f"look_{step % 5}", "arguments": arguments}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        message = {"content": None, "tool_calls": [call]}
        parts = [chunk(tool_calls=[{**call, "index": 0, "function": {**function, "arguments": ""}}])]
        for start in range(0, len(arguments), 8):
            parts.append(
                chunk(tool_calls=[{"index": 0, "function": {"arguments": arguments[start : start + 8]}}])
            )
    finish = "stop" if last else "tool_calls"
    if not body.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
        return web.json_response(text=frame("chat.completion", [choice], usage=USAGE))
    usage = frame("chat.completion.chunk", [], usage=USAGE)
    events = [chunk(role="assistant"), *parts, chunk(finish), usage, "[DONE]"]
    return web.Response(
        text="".join(f"data: {event}\n\n" for event in events), content_type="text/event-stream"
    )


async def take_tally(_request):
    response = web.json_response(tally)
    tally.clear()
    return response


async def serve():
    app = web.Application(client_max_size=1 << 26)
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/tally", take_tally)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
