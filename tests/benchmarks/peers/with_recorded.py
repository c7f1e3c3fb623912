"""peteos with an approver and a trace. The writer's thread counts towards the CPU time."""

import atexit
import tempfile
from contextlib import ExitStack

import with_peteos

import peteos
from peteos.trace import TraceWriter


async def allow(request):
    return request.allow()


stack = ExitStack()
atexit.register(stack.close)
writer = TraceWriter(f"{stack.enter_context(tempfile.TemporaryDirectory())}/runs.ptrace")
stack.callback(writer.close)
stack.enter_context(peteos.observe(writer.add, everywhere=True))
stack.enter_context(peteos.approve_with(allow, everywhere=True))
runner = with_peteos.runner


async def settle():
    writer.flush()
    assert writer.error is None
