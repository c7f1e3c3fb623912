"""What breakpoints that are never hit add to a step: one request and one call, so four points."""

import asyncio
from time import perf_counter

from peteos import AgenticObject, Runner
from peteos.backends.model import Reply
from peteos.conversation import Message
from peteos.debug import Breakpoint, Host, SetBreakpoints
from peteos.engine import Call, Outcome
from peteos.objects.agent import agent_of

STEPS = 300
CASES = {
    "no breakpoint": (),
    "ten on other tools": tuple(Breakpoint("before_tool", tool=f"other_{n}") for n in range(10)),
    "a false condition": (Breakpoint("before_tool", condition="args.amount > 9"),),
    "an attribute of 1,000 values": (Breakpoint("attribute", attribute="values"),),
}


class Desk(AgenticObject):
    def __init__(self):
        self.values = list(range(1000))


async def main():
    desk, host = Desk(), Host(lambda _: None, capture_output=False)
    run, pauses = Runner(agent_of(desk)), host.pauses
    reply, call, outcome = Reply(Message("assistant")), Call("", "pay", {"amount": 1}), Outcome("ok", "")
    for name, breakpoints in CASES.items():
        host.submit(SetBreakpoints(breakpoints))
        times = []
        for _ in range(STEPS):
            start = perf_counter()
            await pauses.before_request(run)
            await pauses.after_reply(run, reply)
            await pauses.before_call(run, call)
            await pauses.after_call(run, call, outcome)
            times.append(perf_counter() - start)
        print(f"{name}: {sorted(times)[STEPS // 2] * 1e6:,.1f} µs a step")


if __name__ == "__main__":
    asyncio.run(main())
