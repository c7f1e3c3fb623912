"""Small agentic classes and checks that several test files share."""

from dataclasses import dataclass

from peteos import AgenticObject, agentic_object, tool
from peteos.testing import FunctionModel, ScriptedModel, calls, says
from tests.support.wire import history_fault


@dataclass
class Total:
    amount: int
    note: str = ""


class Counter(AgenticObject):
    """You keep a count."""

    def __init__(self):
        super().__init__()
        self.count = 0

    @tool
    def add(self, amount: int) -> int:
        """Add to the count."""
        self.count += amount
        return self.count

    @tool
    def fail(self):
        """Always raises."""
        raise KeyError("missing")


@agentic_object(invoke_sub_agents=True)
class Doer(AgenticObject):
    """Its one tool awaits whatever `job` a test gives it."""

    def __init__(self, job=None):
        self.job = job

    @tool
    async def work(self, runner):
        """Do the job."""
        return await self.job(self, runner)


def last_result(model):
    return model.requests[-1].tool_results[-1].text


async def result_of(owner, name, /, **arguments):
    """Have the model call one tool, and return what it reads."""
    with ScriptedModel(calls(name, **arguments), says("ok")) as model:
        await owner.invoke_agent("Go.")
    return last_result(model)


async def history(owner, thread):
    """Return a thread's messages as the next run sends them, after checking that a server would take them."""
    seen = []
    with FunctionModel(lambda request: seen.extend(request.messages) or says("ok")):
        assert await owner.invoke_agent("next", persistent_thread_id=thread, timeout=5) == "ok"
    assert history_fault([message.as_dict() for message in seen]) is None
    return [message for message in seen[:-1] if message.role != "system"]
