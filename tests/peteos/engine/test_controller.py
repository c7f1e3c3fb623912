from peteos import Message, approve_with, observe
from peteos.backends import Reply
from peteos.engine import Controller, Outcome, control_with
from peteos.errors import ContextOverflowError
from peteos.testing import ScriptedModel, calls, says
from tests.support.agents import Counter, Doer, last_result


async def test_edited_arguments_pass_the_gate_and_an_edited_result_is_marked():
    class Edit(Controller):
        async def before_call(self, run, call):
            call.arguments = {"amount": 7}

        async def after_call(self, run, call, outcome):
            return Outcome("ok", outcome.text + "!")

    async def approver(request):
        return request.allow() if request.arguments == {"amount": 7} else request.deny()

    counter, events = Counter(), []
    with (
        control_with(Edit()),
        approve_with(approver),
        observe(events.append),
        ScriptedModel(calls("add", amount=1), says("ok")) as model,
    ):
        await counter.invoke_agent("Go.")
    [returned] = [event for event in events if event.kind == "tool_returned"]
    assert (counter.count, returned.edited, returned.edited_arguments) == (7, True, '{"amount":7}')
    assert last_result(model).endswith("7!")


async def test_supplied_replies_and_results_stand_in_for_real_ones():
    class Supply(Controller):
        async def before_request(self, run):
            return Reply(Message.from_text("assistant", "mine")) if run.step == 2 else None

        async def after_reply(self, run, reply):
            return (
                Reply(Message.from_text("assistant", reply.message.text.upper())) if run.step == 2 else reply
            )

        async def before_call(self, run, call):
            return Outcome("ok", "99")

    counter = Counter()
    with control_with(Supply()), ScriptedModel(calls("add", amount=1)):
        assert await counter.invoke_agent("Go.") == "MINE"
    assert counter.count == 0


async def test_controllers_nest():
    class Sign(Controller):
        def __init__(self, letter):
            self.letter = letter

        async def after_call(self, run, call, outcome):
            return Outcome("ok", outcome.text + self.letter)

    with (
        control_with(Sign("a")),
        control_with(Sign("b")),
        ScriptedModel(calls("add", amount=1), says("ok")) as model,
    ):
        await Counter().invoke_agent("Go.")
    assert last_result(model) == "1ba"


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
