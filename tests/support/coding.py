"""Has a scripted model run code."""

from peteos import AgenticObject, agentic_object, sandbox, tool
from peteos.testing import ScriptedModel, calls, says


@agentic_object(allow_code_execution=True)
class Ledger(AgenticObject):
    """You keep accounts."""

    def __init__(self):
        self.paid = []
        self.balance = 4711

    @tool
    def pay(self, amount: int) -> int:
        """Pay an amount."""
        self.paid.append(amount)
        return sum(self.paid)

    @sandbox
    async def rows(self, count: int = 3) -> list[int]:
        """Fetch the first rows.

        Args:
            count: How many.
        """
        return list(range(count))

    @sandbox
    def echo(self, value):
        return value

    @sandbox
    def fail(self):
        raise KeyError("no such row")

    def unmarked(self):
        self.paid.append("unmarked")


def code(source):
    return calls("python_exec", code=source)


async def read(owner, *steps, **options):
    """Return the results that the model reads. A str is code to run."""
    script = [code(step) if isinstance(step, str) else step for step in steps]
    with ScriptedModel(*script, says("ok")) as model:
        await owner.invoke_agent("Go.", **options)
    return [request.messages[-1].text for request in model.requests[1:]]


async def run(owner, step, **options):
    return (await read(owner, step, **options))[0]
