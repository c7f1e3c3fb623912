"""What a Ray actor adds to a run: python -m tests.benchmarks.remote"""

import asyncio
import json
from contextlib import nullcontext
from statistics import median
from time import perf_counter

from peteos import approve_with, configure, observe
from peteos.backends import use_model
from peteos.ray import apply, remote
from peteos.testing import FunctionModel, answers, calls, says
from tests.support.cluster import local_cluster
from tests.support.remote import Billing, allow
from tests.support.wire import WireServer

STEPS = 50


def stepping(request):
    return calls("refund", amount=0) if len(request.messages) < 2 * STEPS else says("Done.")


def once(step):
    return lambda request: says("Done.") if request.tool_results else step


async def seconds(target, repeats, schema=None):
    times = []
    for _ in range(repeats + 1):
        began = perf_counter()
        assert await target.invoke_agent("Go", schema)
        times.append(perf_counter() - began)
    return median(times[1:])


async def main():
    there, here, events = remote(Billing)(), Billing(), []

    async def compare(name, play, repeats, *, per=1, schema=None, watched=False, approved=False):
        with (
            use_model(FunctionModel(play)),
            observe(events.append) if watched else nullcontext(),
            approve_with(allow) if approved else nullcontext(),
        ):
            local, far = [await seconds(each, repeats, schema) * 1000 / per for each in (here, there)]
        print(f"{name:46} local {local:8.2f} ms, remote {far:8.2f} ms, added {far - local:8.2f} ms")
        events.clear()

    began = perf_counter()
    await apply(there, bool)
    print(f"An actor is ready in {perf_counter() - began:.2f} s")
    await compare("Invoke, one reply", lambda _: says("Hi"), 200)
    await compare("Invoke, observed", lambda _: says("Hi"), 200, watched=True)
    await compare("Step with a call", stepping, 5, per=STEPS)
    await compare("Step, observed", stepping, 5, per=STEPS, watched=True)
    await compare("Step, observed and approved", stepping, 5, per=STEPS, watched=True, approved=True)
    large = answers(list(range(200_000)))
    await compare("A result of 200,000 numbers", lambda _: large, 3, schema=list[int])
    echo = calls("echo", text="x" * 100, times=100_000)
    await compare("A tool's result of 10 MB, observed", once(echo), 3, watched=True)
    code = calls("python_exec", code="for _ in range(1000):\n    self.refund(0)")
    await compare("A call from code, of 1,000, observed", once(code), 2, per=1000, watched=True)

    with observe(events.append):
        began = perf_counter()
        with use_model(FunctionModel(once(calls("chatter", count=20_000)))):
            await there.invoke_agent("Go")
        print(
            f"{len(events):,} events from the actor, {len(events) / (perf_counter() - began):,.0f} a second"
        )

    with WireServer(lambda _: "Hi") as server:
        backends = [server.backend()]
        own = remote(Billing, own_backends=True)()
        await apply(own, lambda _: configure(backends=backends))
        configure(backends=backends)
        times = {
            name: await seconds(each, 100)
            for name, each in (("local", here), ("remote", there), ("own_backends", own))
        }
        print(
            "Invoke over HTTP, ms:", json.dumps({name: round(time * 1000, 2) for name, time in times.items()})
        )


if __name__ == "__main__":
    with local_cluster():
        asyncio.run(main())
