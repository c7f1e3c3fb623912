"""Compares the transport's CPU time with a bare aiohttp loop's: python -m tests.benchmarks.transport"""

import asyncio
import json
import multiprocessing
import time

import aiohttp

from peteos.backends import Request, ToolOffer, ToolSpec, choose_model, configure
from peteos.conversation import Message
from tests.support.wire import DONE, Raw, WireServer, call, delta

CHUNKS = 5_000
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "string"}}}
TOOLS = ToolOffer([ToolSpec(f"tool_{number}", "Does a thing.", SCHEMA) for number in range(5)])
HISTORY = [Message.from_text("user", "Some words. " * 10) for _ in range(10)]
LONG = Raw([*[delta(content="word ")] * CHUNKS, delta("stop"), DONE])


def serve(pipe):
    with WireServer(lambda request: LONG if request["model"] == "long" else call("tool_1", a=1)) as server:
        pipe.send(server.url)
        pipe.recv()


def bare(session, url, model, stream):
    """The least that a client can do: no checks, and each message serialised beforehand."""
    settings = json.dumps({"model": model, "stream": stream, "stream_options": {"include_usage": True}})
    if not stream:
        settings = json.dumps({"model": model})
    head = b'%b,"tools":%b,"messages":[' % (settings[:-1].encode(), TOOLS.wire)
    messages = [message.wire for message in HISTORY]
    headers = {"Content-Type": "application/json"}

    async def step():
        async with session.post(url, data=head + b",".join(messages) + b"]}", headers=headers) as response:
            if not stream:
                return json.loads(await response.read())["choices"][0]["message"]["tool_calls"]
            parts = []
            async for line in response.content:
                if line.startswith(b"data: {"):
                    parts += [choice["delta"] for choice in json.loads(line[6:])["choices"]]
            return parts

    return step


async def ours(url, model, stream):
    configure(backends=[{"name": "wire", "url": url, "models": [model], "streaming": stream}])
    chosen = await choose_model(model)
    return lambda: chosen.complete(Request(HISTORY, TOOLS, "role"), None)


async def cpu(step, count):
    start = time.process_time()
    for _ in range(count):
        assert await step()
    return (time.process_time() - start) / count


async def main(url):
    print(f"{'CPU time of':<16}{'peteos':>10}{'bare':>13}{'ratio':>10}")
    async with aiohttp.ClientSession() as session:
        for work, model, stream, count, units in [
            ("a step", "short", False, 100, 1),
            ("a streamed step", "short", True, 100, 1),
            ("a chunk", "long", True, 2, CHUNKS),
        ]:
            steps = await ours(url, model, stream), bare(session, f"{url}/v1/chat/completions", model, stream)
            rounds = [[await cpu(step, count) / units * 1e6 for step in steps] for _ in range(15)]
            mine, theirs = (sorted(column)[len(column) // 2] for column in zip(*rounds, strict=True))
            print(f"{work:<16}{mine:>10.1f} µs{theirs:>10.1f} µs{mine / theirs:>7.2f}")


if __name__ == "__main__":
    here, there = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(there,), daemon=True).start()
    asyncio.run(main(here.recv()))
