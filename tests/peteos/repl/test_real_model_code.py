"""Two tasks that need computing, for llama.cpp and a real 2B model."""

import pytest

from peteos import AgenticObject, agentic_object, configure, observe, sandbox
from peteos.events import ToolCalled

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]  # The first run downloads the model.

READINGS = [(n * 7919) % 1009 for n in range(500)]


@pytest.fixture(autouse=True)
def backend(real_model_url):
    settings = {"tool_calling": "constrained", "max_tokens": 512, "params": {"temperature": 0}}
    configure(backends=[{"name": "local", "url": real_model_url, **settings}])


@agentic_object(allow_code_execution=True, max_steps=8)
class Calculator(AgenticObject):
    """You answer by running Python with python_exec. Never compute in your head."""


class Station(Calculator):
    @sandbox
    def readings(self) -> list[int]:
        """Return all the sensor's readings."""
        return READINGS


async def ask(owner, prompt):
    events = []
    with observe(events.append):
        answer = await owner.invoke_agent(prompt, output_schema=int)
    return answer, {event.name: event.arguments for event in events if isinstance(event, ToolCalled)}


async def test_it_computes_a_sum():
    answer, called = await ask(Calculator(), "What is the sum of the cubes of the integers from 1 to 137?")
    assert answer == sum(n**3 for n in range(138)), called
    assert "python_exec" in called


async def test_it_computes_on_data_that_only_code_can_fetch():
    answer, called = await ask(Station(), "How many of the values from self.readings() are above 700?")
    assert answer == sum(reading > 700 for reading in READINGS), called
    assert "readings" in called
