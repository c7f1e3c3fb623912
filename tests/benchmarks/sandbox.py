"""What running code costs: `python -m tests.benchmarks.sandbox`.

A call's time is from its ToolCalled event to its ToolReturned, so it holds the gate, the worker and the
keeping of variables, but no model.
"""

import asyncio
import statistics
import subprocess
import sys
from time import perf_counter

from peteos import AgenticObject, agentic_object, observe
from peteos.events import ToolCalled, ToolReturned
from peteos.repl.pool import MAX_WORKERS, pool
from peteos.testing import FunctionModel
from tests.support.coding import Ledger, code, read


async def timed(*sources):
    """Return the milliseconds of each python_exec of one run."""
    started, times = {}, []

    def note(event):
        if type(event) is ToolCalled and event.name == "python_exec":
            started[event.span] = event.mono_ns
        elif type(event) is ToolReturned and event.span in started:
            assert event.status == "ok", event.result
            times.append((event.mono_ns - started[event.span]) / 1e6)

    ledger = Ledger()
    ledger.role.max_steps = len(sources) + 1
    with observe(note):
        await read(ledger, *sources)
    return times


def show(what, times):
    print(f"{what:52} median {statistics.median(times):7.2f} ms, best {min(times):7.2f} ms")


@agentic_object(allow_code_execution=True, invoke_sub_agents=True)
class Link(AgenticObject):
    def __init__(self, depth):
        self.next = Link(depth - 1) if depth else None


async def crowd(count, depth):
    most = stall = 0

    def play(request):
        last = all(spec.name != "invoke_sub_agent" for spec in request.tools.specs)
        rest = "0" if last else "int(self.invoke('next', 'Go.'))"
        return code(f"n = sum(range(20_000))\nproduce_output(1 + {rest})")

    began = perf_counter()
    with FunctionModel(play):
        runs = asyncio.gather(*(Link(depth).invoke_agent("Go.", int) for _ in range(count)))
        while not runs.done():
            before = perf_counter()
            await asyncio.sleep(0.001)
            most, stall = max(most, len(pool.busy)), max(stall, perf_counter() - before)
    done = runs.result().count(depth + 1)
    print(
        f"{count} objects, each over {depth} levels of sub-agents: {done} finished in "
        f"{perf_counter() - began:.2f} s, on {most} of {MAX_WORKERS} workers; "
        f"longest stall {stall * 1e3:.0f} ms"
    )


async def main():
    command = [sys.executable, "-m", "tests.benchmarks.sandbox", "first"]
    show(
        "first in a process (imports Monty, starts a worker)",
        [float(subprocess.check_output(command)) for _ in range(9)],
    )
    await timed("1")
    show("first of a thread", [(await timed("1 + 1"))[0] for _ in range(100)])
    show("warm", (await timed("x = 0", *["x += 1\nx"] * 1000))[1:])
    calls = await timed("1", *["for i in range(1000):\n    self.echo(i)"] * 5)
    show("a call from code to a method", [time / 1000 for time in calls[1:]])
    show(
        "warm, with a list of 100,000 numbers kept",
        (await timed("x = list(range(100_000))", *["1"] * 20))[1:],
    )
    await crowd(50, 0)
    await crowd(50, 2)


if __name__ == "__main__":
    if sys.argv[1:] == ["first"]:
        print(asyncio.run(timed("1 + 1"))[0])
    else:
        asyncio.run(main())
