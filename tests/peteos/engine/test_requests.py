from peteos import Message, observe
from peteos.backends.model import Reply
from peteos.engine import Controller, control_with
from peteos.errors import ContextOverflowError
from peteos.testing import ScriptedModel, calls
from tests.support.agents import Doer


async def test_a_supplied_reply_is_not_billed_when_its_request_was_trimmed():
    class Supplier(Controller):
        async def before_request(self, run):
            return Reply(Message.from_text("assistant", "ok")) if run.step == 3 else None

    async def job(*_):
        return "x" * 5000

    events, model = [], ScriptedModel(calls("work"), ContextOverflowError("full"), calls("work"))
    model.provider = "paid"
    with model, control_with(Supplier()), observe(events.append):
        assert await Doer(job).invoke_agent("Go.") == "ok"
    requests = [event for event in events if event.kind == "model_requested"]
    assert requests[-1].trimmed
    assert [request.provider for request in requests] == ["paid", "paid", "paid", ""]
