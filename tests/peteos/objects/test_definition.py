import pytest

from peteos import AgenticObject, Role, RoleManager, agentic_object, tool
from peteos.errors import RoleError, ToolDefinitionError
from peteos.objects import describe
from peteos.testing import ScriptedModel, calls, says
from tests.support.agents import Counter, last_result
from tests.support.wire import WireServer


@agentic_object(role="analyst", invoke_sub_agents=True, max_steps=5, model="big")
class Base(AgenticObject):
    """Base.

    Indented.
    """


class Plain:
    """Not agentic."""


class Left(Base):
    """Left."""


class Right(Base):
    pass


@agentic_object(invoke_sub_agents=False, max_steps=9)
class Both(Plain, Left, Right):
    """Both."""


def test_the_prompt_is_each_agentic_docstring_once_base_first():
    assert Both().role.system_prompt == "Base.\n\nIndented.\n\nLeft.\n\nBoth."


def test_settings_are_inherited_but_the_name_is_not():
    assert (Base().role.name, Left().role.name) == ("analyst", "Left")
    assert (Both().role.max_steps, Both().role.model) == (9, "big")
    assert describe(Both).settings["invoke_sub_agents"] is True


def test_mistakes_in_the_decorator_are_reported_at_once():
    with pytest.raises(TypeError, match="did you mean 'max_steps'"):
        agentic_object(max_step=1)
    with pytest.raises(TypeError, match="subclass of AgenticObject"):
        agentic_object()(Plain)
    with pytest.raises(RoleError, match="tool_filter must be a list"):
        agentic_object(tool_filter="add")(type("Bad", (Counter,), {}))


@pytest.mark.parametrize("name", ["add", "produce_output"])
def test_a_tool_name_is_used_once(name):
    class Clash(Counter):
        @tool(name=name)
        def other(self): ...

    with pytest.raises(ToolDefinitionError, match="is taken"):
        Clash()


async def test_an_override_stays_a_tool_and_none_withdraws_it():
    class Double(Counter):
        fail = None

        def add(self, amount: int):
            return amount * 2

    with ScriptedModel(calls("add", amount=4), says("ok")) as model:
        await Double().invoke_agent("Go.")
    assert last_result(model) == "8"
    assert model.requests[0].tool_names == ["add", "produce_output", "produce_error"]


def test_each_instance_has_its_own_role():
    RoleManager.register_role(Role("analyst", system_prompt_hooks=[str]))
    first, second = Base(), Base()
    first.role.model = "small"
    first.role.system_prompt_hooks.append(str)
    assert (second.role.model, second.role.system_prompt_hooks) == ("big", [str])
    assert Base().role == second.role


async def test_the_filter_matches_whole_names_and_a_hidden_tool_cannot_be_called():
    counter = Counter()
    counter.role.tool_filter = ["ad", "f.*"]
    with ScriptedModel(calls("add", amount=1), says("ok")) as model:
        await counter.invoke_agent("Go.")
    assert model.requests[0].tool_names == ["fail", "produce_output", "produce_error"]
    assert counter.count == 0
    assert "no tool 'add'" in last_result(model)


@pytest.mark.parametrize(("required", "tool_filter"), [("subtract", None), ("add", [])])
async def test_a_missing_required_tool_raises_before_any_request(required, tool_filter):
    counter = Counter()
    counter.role.required_tools, counter.role.tool_filter = ["produce_output", required], tool_filter
    with ScriptedModel(), pytest.raises(ToolDefinitionError, match=f"'{required}'"):
        await counter.invoke_agent("Go.")


async def test_hooks_run_once_a_thread_and_a_changed_prompt_reaches_later_runs():
    numbers = iter("123")
    RoleManager.register_role(Role("Counter", system_prompt="Extra.", system_prompt_hooks=[numbers.__next__]))
    counter = Counter()
    with ScriptedModel(*[says("ok")] * 3) as model:
        await counter.invoke_agent("Go.", persistent_thread_id="a")
        counter.role.system_prompt = "New."
        await counter.invoke_agent("Go.", persistent_thread_id="a")
        await counter.invoke_agent("Go.")
    prompts = [request.system_prompt for request in model.requests]
    assert prompts == ["You keep a count.\n\nExtra.\n\n1", "New.\n\n1", "New.\n\n2"]


async def test_a_thread_keeps_its_model_until_the_pattern_changes():
    counter = Counter()
    counter.role.model = "qwen-.*"
    with WireServer(lambda _: "ok") as server:
        with server.configured(models=["gpt-4", "qwen-7b"]):
            await counter.invoke_agent("Go.", persistent_thread_id="t")
        with server.configured(models=["gpt-4", "qwen-9b", "qwen-7b"]):
            await counter.invoke_agent("Go.", persistent_thread_id="t")
            counter.role.model = "gpt"
            await counter.invoke_agent("Go.", persistent_thread_id="t")
    assert [request["model"] for request in server.requests] == ["qwen-7b", "qwen-7b", "gpt-4"]
