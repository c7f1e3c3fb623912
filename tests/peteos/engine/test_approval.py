import asyncio
import io
from contextlib import nullcontext

import pytest

from peteos import Error, approve_with, ask_in_terminal, tool
from peteos.testing import ScriptedModel, answers, calls, says
from tests.support.agents import Counter, Doer, last_result


class Guarded(Counter):
    @tool(requires_approval=True)
    def add(self, amount: int):
        return super().add(amount)


async def add_one(counter, **options):
    with ScriptedModel(calls("add", amount=1), answers("ok")) as model:
        assert await counter.invoke_agent("Go.", **options) == "ok"
    return last_result(model)


@pytest.mark.parametrize(
    ("cls", "listed", "asks", "runs_alone"),
    [
        (Counter, ["add"], False, True),
        (Guarded, ["add"], False, True),
        (Counter, None, True, True),
        (Counter, [], True, False),
        (Counter, ["fail"], True, False),
        (Guarded, None, True, False),
    ],
)
@pytest.mark.parametrize("installed", [True, False])
async def test_who_is_asked_and_what_runs(cls, listed, asks, runs_alone, installed):
    counter, asked = cls(), []
    counter.role.auto_approve_tools = listed

    async def approver(request):
        asked.append(request.tool_name)
        return request.allow()

    with approve_with(approver) if installed else nullcontext():
        result = await add_one(counter)
    assert asked == (["add"] if installed and asks else [])
    assert counter.count == (installed or runs_alone)
    assert counter.count or "approve_with" in result


@pytest.mark.parametrize(
    ("decide", "count", "told"),
    [
        (lambda request: request.deny("Ask a manager."), 0, "Ask a manager."),
        (lambda request: request.allow({"amount": 5}), 5, '{"amount":5}'),
        (lambda request: request.allow({"amount": "x"}), 0, "not valid"),
        (lambda request: request.arguments.update(amount=9) or request.allow(), 1, "1"),
        (lambda request: True, 0, "neither"),
        (lambda request: 1 / 0, 0, "ZeroDivisionError"),
    ],
)
async def test_only_a_proper_allow_runs_the_call(decide, count, told):
    async def approver(request):
        return decide(request)

    counter = Counter()
    with approve_with(approver):
        assert told in await add_one(counter)
    assert counter.count == count


async def test_all_approvers_must_allow_the_arguments_that_run():
    async def cap(request):
        return request.allow() if request.arguments["amount"] < 5 else request.deny("Too much.")

    async def raise_it(request):
        return request.allow({"amount": 9})

    counter = Counter()
    with approve_with(cap), approve_with(raise_it):
        assert "Too much." in await add_one(counter)
    assert counter.count == 0


async def test_an_answer_beside_an_edited_call_is_not_taken():
    async def edit(request):
        return request.allow({"amount": 2})

    with approve_with(edit), ScriptedModel(calls("add", amount=1) + answers("one"), answers("two")):
        assert await Counter().invoke_agent("Go.") == "two"


async def test_a_sub_agent_on_a_tool_thread_is_asked_with_its_chain_and_the_wait_is_free(pass_time):
    worker, chains = Counter(), []

    class Boss(Doer):
        @tool(thread=True)
        def ask(self):
            return asyncio.run(self.invoke(worker, "Go."))

    async def slow(request):
        chains.append(request.chain)
        pass_time(1)
        await asyncio.sleep(0.1)
        return request.allow()

    boss = Boss()
    with approve_with(slow), ScriptedModel(calls("ask"), calls("add", amount=1), says("a"), says("b")):
        assert await boss.invoke_agent("Go.", timeout=0.01) == "b"
    assert chains == [(boss,), (boss, worker)]


@pytest.mark.parametrize("everywhere", [True, False])
async def test_everywhere_reaches_unrelated_threads(everywhere):
    async def deny(request):
        return request.deny()

    counter = Counter()
    with approve_with(deny, everywhere=everywhere):
        await asyncio.get_running_loop().run_in_executor(None, asyncio.run, add_one(counter))
    assert counter.count == (not everywhere)


@pytest.mark.parametrize(
    ("typed", "told"), [("y\n", "1"), ("\n", "Denied"), ("Later\n", "Later"), ("", "Nobody")]
)
async def test_the_terminal_approver(typed, told, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with approve_with(ask_in_terminal):
        assert told in await add_one(Counter())
    assert 'Counter calls add {\n  "amount": 1\n}' in capsys.readouterr().err


async def test_hooks_reach_sub_agents_and_can_deny():
    worker, seen = Counter(), []
    hooks = {
        "on_invoke": [seen.append],
        "on_tool_call": [seen.append, lambda call: "Not now." if call["tool_name"] == "add" else None],
        "on_invoke_complete": [seen.append],
    }
    with ScriptedModel(calls("work"), calls("add", amount=1), says("a"), says("b")) as model:
        await Doer(lambda boss, _: boss.invoke(worker, "Sub.")).invoke_agent("Top.", hooks=hooks)
    assert "Not now." in model.requests[2].tool_results[0].text
    assert seen == [
        {"role": "Doer", "prompt": "Top."},
        {"role": "Doer", "tool_name": "work", "arguments": {}},
        {"role": "Counter", "prompt": "Sub."},
        {"role": "Counter", "tool_name": "add", "arguments": {"amount": 1}},
        {"role": "Counter", "prompt": "Sub.", "result": "a"},
        {"role": "Doer", "prompt": "Top.", "result": "b"},
    ]


async def test_hooks_refuse_runs_fail_closed_and_are_no_approver():
    with ScriptedModel():
        assert await Counter().invoke_agent("Go.", hooks={"on_invoke": [lambda _: "No."]}) == Error("No.")
    assert "Denied" in await add_one(Counter(), hooks={"on_tool_call": [lambda _: 1 / 0]})
    assert "Denied" in await add_one(Guarded(), hooks={"on_tool_call": [lambda _: None]})
    with pytest.raises(ValueError, match="did you mean 'on_tool_call'"):
        await Counter().invoke_agent("Go.", hooks={"on_toolcall": []})
