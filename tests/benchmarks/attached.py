"""What the channel to a child process costs: `python -m tests.benchmarks.attached`."""

import tempfile
import time
from pathlib import Path

from peteos.debug.attach import Child, RunProgram
from peteos.events import Event

EVENTS = 200_000
CALLS = 2000
FLOOD = f"""
from peteos.events import TextDelta
from peteos.events.observers import emit, observers
for _ in range({EVENTS}):
    emit(observers.get(), TextDelta, run="r", object="o", span="s", cause="c", text="word ")
"""
STEPS = f"""
import asyncio, time
from peteos import AgenticObject, agentic_object, tool
from peteos.testing import ScriptedModel, calls, says

@agentic_object(auto_approve_tools=["tick"], max_steps={CALLS + 1})
class Clock(AgenticObject):
    @tool
    def tick(self): ...

for count in 1, {CALLS}:
    with ScriptedModel(*[calls("tick")] * count, says("Done.")):
        began = time.perf_counter()
        asyncio.run(Clock().invoke_agent("Go."))
print(f"a step with a call: {{(time.perf_counter() - began) / count * 1e6:.0f}} µs", flush=True)
"""


def attached(script):
    """Return when each event arrived."""
    began = time.perf_counter()
    child = Child()
    print(f"a child starts: {time.perf_counter() - began:.2f} s", flush=True)
    child.channel.send(RunProgram(str(script)))
    times = [time.perf_counter() for item in child.channel.receive() if isinstance(item, Event)]
    child.process.wait()
    return times


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "program.py")
        script.write_text(FLOOD, encoding="utf-8")
        times = attached(script)
        print(f"{len(times):,} of {EVENTS:,} events, {len(times) / (times[-1] - times[0]):,.0f} a second")
        script.write_text(STEPS, encoding="utf-8")
        attached(script)
        print("unattached, ", end="")
        exec(STEPS, {"__name__": "__main__"})
