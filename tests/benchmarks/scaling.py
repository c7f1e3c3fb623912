"""Times the library at a usual size and at ten times that: python -m tests.benchmarks.scaling [NAME...]

Growth is the CPU time for each unit of the large job over that of the usual one, so 1 is linear.
"""

import asyncio
import gc
import json
import math
import os
import struct
import sys
import tempfile
import threading
import zlib
from contextlib import ExitStack
from pathlib import Path
from time import process_time

from pydantic import create_model

from peteos import AgenticObject, RoleManager, agentic_object, approve_with, tool, trace
from peteos.testing import FunctionModel, Step, answers, calls, says
from tests.benchmarks.peers import with_peteos
from tests.benchmarks.peers.measure import make_tools
from tests.benchmarks.peers.serving import serving

CASES = {}


def case(label, usual):
    """Register a function that takes a size, a folder and the server's URL, and returns the work to time."""

    def register(prepare):
        CASES[prepare.__name__] = label, usual, prepare
        return prepare

    return register


class Worker(AgenticObject):
    """You work."""


@agentic_object(invoke_sub_agents=True, max_steps=1000)
class Supervisor(AgenticObject):
    """You hand work on."""

    def __init__(self, workers):
        self.workers = workers

    @tool
    async def ask_all(self) -> int:
        """Ask each worker, all at once."""
        return (await asyncio.gather(*[self.invoke(worker, "Go.") for worker in self.workers])).count("done")


def scripted(owner, first=None, *, expect=None):
    """Return a run in which each supervisor first replies with `first`, and all else is answered at once."""

    def play(request):
        if request.role == "Supervisor" and not request.tool_results:
            return first
        assert all(result.text == (expect or "done") for result in request.tool_results)
        return says("done")

    async def work():
        with FunctionModel(play):
            assert await owner.invoke_agent("Go.") == "done"

    return work


def served(url, steps, tools, **options):
    async def work():
        finder = with_peteos.agentic_class(f"{url}/v1", f"{steps}-1", False, tuple(tools))()
        assert (await finder.invoke_agent("Go.", **options)).strip() == "word"

    return work


@case("tools of a new class, and a 10-step run", 20)
def tools(size, _folder, url):
    return served(url, 10, make_tools(size))


@case("levels of a nested output schema", 3)
def schema(size, _folder, _url):
    kind, answer = int, 1
    for level in range(size):
        kind = create_model(f"Level{level}", name=(str, ...), inner=(list[kind], ...))
        answer = {"name": "x", "inner": [answer]}

    async def work():
        with FunctionModel(lambda _: answers(answer)):
            assert isinstance(await Worker().invoke_agent("Go.", kind), kind)

    return work


@case("steps of one run, over HTTP", 100)
def steps(size, _folder, url):
    return served(url, size, make_tools(5))


@case("prompts on one thread", 100)
def prompts(size, _folder, _url):
    async def work():
        worker = Worker()
        with FunctionModel(lambda request: says(str(len(request.messages)))):
            for turn in range(1, size + 1):
                assert await worker.invoke_agent("Go.", persistent_thread_id="one") == str(2 * turn)

    return work


@case("sub-agents deep", 2)
def depth(size, _folder, _url):
    owner = Worker()
    for _ in range(size):
        owner = Supervisor([owner])
    return scripted(owner, calls("invoke_sub_agent", target="workers[0]", prompt="Go."))


@case("objects, each made and run", 1000)
def objects(size, _folder, _url):
    async def work():
        with FunctionModel(lambda _: says("done")):
            for worker in [Worker() for _ in range(size)]:
                assert await worker.invoke_agent("Go.") == "done"

    return work


@case("workers that a tool asks at once", 1000)
def fan_out(size, _folder, _url):
    return scripted(Supervisor([Worker() for _ in range(size)]), calls("ask_all"), expect=str(size))


@case("workers that the model asks by name", 1000)
def delegation(size, _folder, _url):
    each = [
        calls("invoke_sub_agent", target=f"workers[{n}]", prompt="Go.").tool_calls[0] for n in range(size)
    ]
    return scripted(Supervisor([Worker() for _ in range(size)]), Step(tool_calls=tuple(each)))


@case("roles loaded, each with a class that runs", 100)
def roles(size, folder, _url):
    for number in range(size):
        (folder / f"Role{number}").mkdir()
        (folder / f"Role{number}" / "config.json").write_text(json.dumps({"system_prompt": f"Be {number}."}))

    async def work():
        RoleManager.clear()
        with FunctionModel(lambda request: says(request.system_prompt)):
            for name in RoleManager.load_from_dir(folder):
                assert await type(name, (AgenticObject,), {})().invoke_agent("Go.") == f"Be {name[4:]}."

    return work


@case("MiB of an image, in a 3-step run", 2)
def image(size, folder, url):
    def part(data):
        return struct.pack(f">I{len(data)}sI", len(data) - 4, data, zlib.crc32(data))

    path, side = folder / "large.png", math.isqrt((size << 20) // 3)
    noise = zlib.compress(b"".join(b"\0" + os.urandom(3 * side) for _ in range(side)), 0)
    parts = b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0), b"IDAT" + noise, b"IEND"
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(part, parts)))
    return served(url, 3, make_tools(5), image=path)


@case("runs waiting for one lock", 100)
def waiters(size, _folder, _url):
    return scripted(Supervisor([Worker()] * size), calls("ask_all"), expect=str(size))


@case("threads waiting in acquire()", 100)
def acquirers(size, _folder, _url):
    worker, arrived = Worker(), threading.Semaphore(0)

    def take():
        arrived.release()
        worker.acquire()
        worker.release()

    async def work():
        threads = [threading.Thread(target=take) for _ in range(size)]
        worker.acquire()
        for thread in threads:
            thread.start()
            arrived.acquire()
        worker.release()
        for thread in threads:
            thread.join()

    return work


async def allow(request):
    return request.allow()


async def seconds(prepare, size, url, *, recorded):
    with ExitStack() as stack:
        work = prepare(size, Path(stack.enter_context(tempfile.TemporaryDirectory())), url)
        if recorded:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            writer = stack.enter_context(trace.record(f"{folder}/runs.ptrace"))
            stack.enter_context(approve_with(allow))
        gc.collect()
        start = process_time()
        await work()
        assert not recorded or writer.flush()
        return process_time() - start


async def main(url):
    print("| Work | Sizes | ms | Growth | ms, recorded | Growth, recorded |")
    print("| --- " * 6 + "|")
    for name in sys.argv[1:] or CASES:
        label, usual, prepare = CASES[name]
        cells = [label, f"{usual:,}, {10 * usual:,}"]
        for recorded in (False, True):
            small = min([await seconds(prepare, usual, url, recorded=recorded) for _ in range(3)])
            large = min([await seconds(prepare, 10 * usual, url, recorded=recorded) for _ in range(2)])
            cells += [f"{small * 1e3:,.1f}, {large * 1e3:,.0f}", f"{large / small / 10:.1f}"]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    with serving() as address:
        asyncio.run(main(address))
