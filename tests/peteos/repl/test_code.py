"""python_exec: results, variables, calls on the object, and ending the run."""

import copy
import pickle

import pytest

from peteos import AgenticObject, Error, agentic_object, approve_with, observe, sandbox, tool
from peteos.engine import Controller, Outcome, control_with
from peteos.errors import ToolDefinitionError
from peteos.events import ToolCalled, ToolReturned
from peteos.objects import describe
from peteos.testing import ScriptedModel, answers, calls, says
from tests.support.agents import Counter, Total, history
from tests.support.coding import Ledger, code, read, run


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("print('a', 1)\n2 + 3", "a 1\n5"),
        ("1, 'é'", "(1, 'é')"),
        ("range(3)", "range(0, 3)"),
        ("x = 1", "(No output. Print what you want to see.)"),
        ("```python\n6 * 7\n```", "42"),
        ("    x = 2\r\n    x + 1  # three\r\n", "3"),
        ('d = {"a": 1}\nf"{d["a"]} {self.pay(2)}"', "1 2"),
        ('d = {"a": 1}\nn = await self.pay(2)\nf"{d["a"]} {n}"', "1 2"),
        ("import re\nre.findall('\\d', 'a1')", "['1']"),
        ("self.pay(2) + sum(self.rows(count=4))", "8"),
        ("'é' and await self.pay(2) + sum(await(self.rows()))", "5"),
        ("f'{await self.pay(2)}'", "2"),
        ("[self.pay(n) for n in (1, 2)]", "[1, 3]"),
        ("async def f():\n    return await self.pay(1)\nawait f()", "1"),
        ("import asyncio\nawait asyncio.gather(*[self.pay(i) for i in (1, 2)])", "[1, 3]"),
        ("import asyncio, time\ntime.sleep(0.001)\nawait asyncio.sleep(0.001)\n1", "1"),
        ("try:\n    self.fail()\nexcept LookupError as e:\n    print('no such row' in str(e))", "True"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid escape")  # pytest drops the library's own filter.
async def test_what_code_gives(source, result):
    assert await run(Ledger(), source) == result


async def test_an_error_shows_the_models_own_lines_after_what_was_printed():
    _, result = await read(
        Ledger(), "def f(x):\n    return 1 / x", "print('so far')\n\nf(await self.echo(0))"
    )
    assert result == (
        "so far\nError: ZeroDivisionError: division by zero\n"
        "  line 3: f(await self.echo(0))\n  line 2, in f: return 1 / x"
    )


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("def (:", "SyntaxError"),
        ("self.fail()", "no such row"),
        ("self.pay('many')", "Invalid arguments for pay: amount"),
        ("self.pay(1, 2)", "pay(amount) was given 2"),
        ("self.pay(1, amount=2)", "two values"),
        ("pay(1)", "call self.pay(...)"),
        ("list(map(self.pay, [1]))", "Use a loop"),
        ("nothing()", "NameError: name 'nothing'"),
        ("self.invoke('a', 'b')", "no sub-agent"),
        ("self.balance", "only these methods: pay, rows"),
    ],
)
async def test_a_mistake_is_named_with_its_line(line, problem):
    result = await run(Ledger(), f"x = 1\n{line}")
    assert problem in result
    assert f"line 2: {line}" in result
    assert "_peteos" not in result


async def test_variables_last_for_the_thread_alone():
    ledger = Ledger()
    assert (await read(ledger, "x = 1\n1 / 0", "x += 1\nx", persistent_thread_id="a"))[1] == "2"
    assert await run(ledger, "x", persistent_thread_id="a", output_schema=str) == "2"
    assert "NameError" in await run(ledger, "x", persistent_thread_id="b")
    assert "NameError" in await run(ledger, "x")


async def test_random_numbers_go_on_and_differ_between_threads():
    draw = "import random\nrandom.random()"
    assert len({*await read(Ledger(), draw, draw), *await read(Ledger(), draw, draw)}) == 4


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda owner: pickle.loads(pickle.dumps(owner))])
async def test_a_copy_is_told_once_that_its_variables_are_lost(clone):
    ledger = Ledger()
    await run(ledger, "x = 1", persistent_thread_id="a")
    first, second = await read(clone(ledger), "2", "3", persistent_thread_id="a")
    assert "variables of earlier calls are lost" in first
    assert second == "3"
    assert await run(ledger, "x", persistent_thread_id="a") == "1"


async def test_a_sandbox_method_is_described_but_only_code_can_call_it():
    with ScriptedModel(calls("echo", value="ran"), says("ok")) as model:
        await Ledger().invoke_agent("Go.")
    offered = {spec.name: spec.description for spec in model.requests[0].tools.specs}
    assert set(offered) == {"pay", "python_exec", "produce_output", "produce_error"}
    described = "- self.rows(count: int = 3) -> list[int]\n    Fetch the first rows.\n    count: How many."
    assert described in offered["python_exec"]
    assert model.requests[1].messages[-1].text == "Error: echo is not a tool. Only code can call it."
    assert await Ledger().rows(2) == [0, 1]


async def test_a_sandbox_method_does_not_turn_code_on():
    class Plain(AgenticObject):
        @sandbox
        def hidden(self):
            return "ran"

    assert "There is no tool 'python_exec'" in await run(Plain(), "self.hidden()")
    assert describe(Plain).added_tools(None, describe(Plain).role) == ()


def test_a_method_cannot_take_the_tools_name():
    with pytest.raises(ToolDefinitionError, match="'python_exec' is taken"):

        @agentic_object(allow_code_execution=True)
        class Clash(AgenticObject):
            @tool
            def python_exec(self): ...


async def test_the_filter_holds_for_code_and_for_methods_that_it_kept():
    ledger = Ledger()
    await run(ledger, "kept = self.pay", persistent_thread_id="a")
    ledger.role.tool_filter = ["python_exec", "echo"]
    results = await read(ledger, "self.pay(1)", "kept(1)", "self.echo(1)", persistent_thread_id="a")
    assert ["AttributeError" in result for result in results] == [True, True, False]
    assert ledger.paid == []
    with ScriptedModel(says("ok")) as model:
        await ledger.invoke_agent("Go.")
    assert "self.rows" not in model.requests[0].tools.specs[0].description


async def test_calls_appear_under_their_python_exec_and_stay_out_of_the_thread():
    events, ledger = [], Ledger()
    with observe(events.append):
        await run(ledger, "self.pay(5)\nself.rows()", persistent_thread_id="a")
    outer, *inner = [event for event in events if isinstance(event, ToolCalled)]
    assert [(event.name, event.arguments, event.cause) for event in inner] == [
        ("pay", '{"amount":5}', outer.span),
        ("rows", "{}", outer.span),
    ]
    assert [event.result for event in events if isinstance(event, ToolReturned)][:2] == ["5", "[0,1,2]"]
    assert [message.role for message in await history(ledger, "a")].count("tool") == 1


async def deny_pay(request):
    return request.deny("Too much.") if request.tool_name == "pay" else request.allow()


async def test_a_denied_call_raises_and_what_was_printed_is_returned():
    ledger = Ledger()
    with approve_with(deny_pay):
        result = await run(ledger, "print('before')\nself.pay(9)\nprint('after')")
    assert "before\nError: PermissionError: Denied: the call did not run. Too much." in result
    assert "after" not in result
    assert ledger.paid == []


async def test_approving_the_code_does_not_approve_its_calls():
    ledger = Ledger()
    ledger.role.auto_approve_tools = ["python_exec"]
    assert "rows needs approval" in await run(ledger, "self.rows()")


async def test_an_edited_call_runs_as_edited_and_the_model_is_told():
    async def halve(request):
        return request.allow({"amount": 5} if request.tool_name == "pay" else None)

    with approve_with(halve):
        result = await run(Ledger(), "self.pay(10)")
    assert result == '[The user changed the arguments of pay to {"amount":5}]\n5'


async def test_the_controller_can_stand_in_for_a_call():
    class Stub(Controller):
        async def before_call(self, run, call):
            return Outcome("ok", "[7, 8]") if call.name == "rows" else None

    with control_with(Stub()):
        assert await run(Ledger(), "sum(self.rows())") == "15"


async def test_code_asks_a_sub_agent():
    @agentic_object(invoke_sub_agents=True)
    class Boss(Ledger):
        def __init__(self):
            self.workers = [Counter()]

    with ScriptedModel(code("produce_output(self.invoke('workers[0]', 'Count.') + '!')"), says("three")):
        assert await Boss().invoke_agent("Go.") == "three!"


@pytest.mark.parametrize(
    ("source", "schema", "answer"),
    [
        ("produce_output(Total(3))\nself.pay(1)", Total, Total(3)),
        ("await self.produce_output(answer={'amount': 3})", Total, Total(3)),
        ("produce_output(6 * 7)", None, "42"),
        ("produce_output(0)", int, 0),
        ("try:\n    produce_output(1)\nexcept BaseException:\n    self.pay(1)", int, 1),
        ("produce_error('No data.')", int, Error("No data.")),
    ],
)
async def test_code_ends_the_run(source, schema, answer):
    ledger = Ledger()
    with ScriptedModel(code(source)):
        assert await ledger.invoke_agent("Go.", schema, "a") == answer
    assert ledger.paid == []
    assert await history(ledger, "a")


async def test_invalid_answers_from_code_count():
    with ScriptedModel(*[code("produce_output('many')")] * 3):
        assert "3 invalid answer(s)" in (await Ledger().invoke_agent("Go.", int)).message


@pytest.mark.parametrize(
    "reply",
    [
        code("try:\n    self.pay(1)\nexcept Exception:\n    pass\nproduce_output(1)"),
        code("try:\n    self.pay(1)\nexcept Exception:\n    pass") + answers(1),
        code("produce_output(1)") + calls("pay", amount=1),
    ],
)
async def test_an_answer_is_not_taken_beside_a_denied_call(reply):
    with approve_with(deny_pay), ScriptedModel(reply, answers(2)) as model:
        assert await Ledger().invoke_agent("Go.", int) == 2
    assert "Answer not taken" in model.requests[1].messages[-1].text


async def test_a_queued_message_is_read_before_the_answer():
    class Noisy(Ledger):
        @sandbox
        def warn(self, runner):
            runner.queue_message_nowait("Look again.")

    with ScriptedModel(code("self.warn()\nproduce_output(1)"), answers(2)) as model:
        assert await Noisy().invoke_agent("Go.", int) == 2
    assert model.requests[1].messages[-1].text == "Look again."
