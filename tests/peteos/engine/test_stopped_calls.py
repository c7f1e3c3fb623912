import asyncio

import pytest

from peteos import AgenticObject, approve_with, tool
from peteos.testing import ScriptedModel, calls, says


@pytest.mark.parametrize(("where", "told"), [("gate", "it did not run"), ("tool", "may or may not")])
async def test_the_model_learns_whether_a_stopped_call_had_begun(where, told):
    async def stop_in(place):
        if place == where:
            task.cancel()
            await asyncio.Event().wait()

    class Till(AgenticObject):
        """You handle refunds."""

        @tool
        async def refund(self) -> None:
            """Pay money back."""
            await stop_in("tool")

    async def approver(request):
        await stop_in("gate")
        return request.allow()

    till = Till()
    with approve_with(approver), ScriptedModel(calls("refund"), says("I see.")) as model:
        task = asyncio.create_task(till.invoke_agent("Refund.", persistent_thread_id="a"))
        with pytest.raises(asyncio.CancelledError):
            await task
        await till.invoke_agent("Well?", persistent_thread_id="a")
    (result,) = [message for message in model.requests[1].messages if message.role == "tool"]
    assert told in result.text
