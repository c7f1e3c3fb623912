"""Code that runs away, and the pool of workers."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
import qasync

from peteos import AgenticObject, Role, agentic_object, approve_with, sandbox
from peteos.errors import RoleError
from peteos.persona import Environment, environments, register_environment
from peteos.repl import execution
from peteos.repl.pool import MAX_WORKERS, kill, pool
from peteos.testing import FunctionModel, ScriptedModel
from tests.support.agents import history
from tests.support.coding import Ledger, code, read, run

ENDLESS = "while True:\n    pass"


@pytest.fixture
def limited():
    def make(owner=None, **limits):
        register_environment("small", Environment(**limits))
        owner = owner or Ledger()
        owner.role.execution_environment = "small"
        return owner

    yield make
    environments.ENVIRONMENTS.pop("small", None)


async def until(condition):
    async with asyncio.timeout(5):
        while not condition():
            await asyncio.sleep(0.005)


@pytest.mark.parametrize(
    ("limits", "source", "problem"),
    [
        ({"seconds": 0.1}, ENDLESS, "ran for more than 0.1 s"),
        ({"memory_mb": 16}, "a = []\nwhile True:\n    a.append('a' * 9999 + str(len(a)))", "more than 16 MB"),
        ({}, "while True:\n    print('a' * 1000)", "printed more than"),
        (
            {"max_calls": 20},
            "while True:\n    try:\n        self.rows()\n    except: pass",
            "more than 20 calls",
        ),
        ({"max_calls": 20}, "while True:\n    try:\n        missing\n    except: pass", "more than 20 calls"),
        ({}, "import time\ntime.sleep(9999)", "may sleep for 10 s"),
    ],
)
async def test_runaway_code_gives_a_short_error_and_earlier_variables_stay(limited, limits, source, problem):
    _, result, after = await read(limited(**limits), "x = 1", f"x = 2\n{source}", "x")
    assert problem in result
    assert "What this call did to variables is lost" in result
    assert len(result) < 3000
    assert after == "1"


@pytest.mark.parametrize(
    "source",
    ["def f():\n    f()\nf()", "raise ValueError('a' * 999_999)", "#" * 100_001, "(" * 9999, "-" * 9999],
)
async def test_other_excess_gives_a_short_error(source):
    result = await run(Ledger(), source)
    assert result.startswith("Error: ")
    assert len(result) < 3000


async def test_long_output_keeps_its_ends_and_the_value():
    result = await run(Ledger(), "for i in range(100_000):\n    print(i)\n'value'")
    assert result.startswith("0\n1\n")
    assert result.endswith("99999\nvalue")
    assert "printed characters left out" in result


async def test_a_crashed_worker_is_reported_and_replaced():
    class Doomed(Ledger):
        @sandbox
        def crash(self):
            (pid,) = pool.busy
            kill(pid)

    await until(lambda: not pool.busy)
    _, result, after = await read(Doomed(), "x = 1", f"self.crash()\n{ENDLESS}", "x")
    assert "The sandbox failed" in result
    assert after == "1"


async def test_a_stop_ends_the_code_and_the_next_result_says_so():
    ledger = Ledger()
    with ScriptedModel(code("x = 1"), code(f"x = 2\nself.pay(1)\n{ENDLESS}")):
        task = asyncio.create_task(ledger.invoke_agent("Go.", persistent_thread_id="a"))
        await until(lambda: ledger.paid and pool.busy)  # So the loop runs while the code does.
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
    await until(lambda: not pool.busy)
    assert await history(ledger, "a")
    first, second = await read(ledger, "x", "x", persistent_thread_id="a")
    assert (first, second) == (
        "[The previous code was stopped, and what it did to variables is lost.]\n1",
        "1",
    )


@pytest.mark.parametrize("source", [ENDLESS, "import time\ntime.sleep(9)", "while True:\n    self.rows()"])
async def test_a_timeout_ends_the_code(source):
    with ScriptedModel(code(source)), pytest.raises(TimeoutError):
        await Ledger().invoke_agent("Go.", timeout=0.15)
    await until(lambda: not pool.busy)


async def test_waiting_uses_neither_the_codes_time_nor_a_worker(limited, monkeypatch):
    monkeypatch.setattr(execution, "_HOLD", 0.01)

    async def slowly(request):
        if request.tool_name == "pay":
            await until(lambda: not pool.busy)
            await asyncio.sleep(0.3)
        return request.allow()

    with approve_with(slowly):
        assert await run(limited(seconds=0.2), "print('a')\nn = self.pay(2)\nprint('b')\nn") == "a\nb\n2"


async def test_parking_does_not_renew_the_codes_time(limited, monkeypatch):
    monkeypatch.setattr(execution, "_HOLD", 0)

    class Slow(Ledger):
        @sandbox
        async def rest(self):
            await until(lambda: not pool.busy)

    source = "import time\nwhile True:\n    t = time.time()\n"
    source += "    while time.time() < t + 0.05: pass\n    self.rest()"
    assert "ran for more than" in await run(limited(Slow(), seconds=0.12), source, timeout=5)


async def test_another_environment_starts_without_the_variables(limited):
    ledger = Ledger()
    await run(ledger, "x = 1", persistent_thread_id="a")
    assert "earlier calls are lost" in await run(limited(ledger, seconds=1), "1", persistent_thread_id="a")


def test_bad_environments_are_refused():
    with pytest.raises(RoleError, match="must be 'REPL', not 'small'"):
        Role("r", execution_environment="small")
    with pytest.raises(ValueError, match="seconds must be"):
        Environment(seconds=0)


@agentic_object(allow_code_execution=True, invoke_sub_agents=True)
class Link(AgenticObject):
    def __init__(self, depth):
        self.next = Link(depth - 1) if depth else None


def count_links(request):
    last = all(spec.name != "invoke_sub_agent" for spec in request.tools.specs)
    return code("produce_output(1)" if last else "produce_output(1 + int(self.invoke('next', 'Count.')))")


async def test_more_code_than_workers_finishes_on_a_bounded_pool():
    most = 0

    def watch(request):
        nonlocal most
        most = max(most, len(pool.busy))
        return count_links(request)

    depths = [2] * 50 + [MAX_WORKERS + 2]
    with FunctionModel(watch):
        counts = await asyncio.gather(*(Link(depth).invoke_agent("Count.", int) for depth in depths))
    assert counts == [depth + 1 for depth in depths]
    assert 0 < most <= MAX_WORKERS
    assert not pool.busy


async def test_threads_and_loops_share_the_pool_and_a_threads_variables():
    ledger = Ledger()
    await run(ledger, "x = 0", persistent_thread_id="a")

    def elsewhere():
        return asyncio.run(ledger.invoke_agent("Go.", int, "a"))

    with FunctionModel(lambda request: code("x += 1\nself.rows()\nproduce_output(x)")):
        assert sorted(await asyncio.gather(*(asyncio.to_thread(elsewhere) for _ in range(8)))) == [
            *range(1, 9)
        ]


def test_it_works_on_qasync(qapp):
    loop = qasync.QEventLoop(qapp)
    try:
        with FunctionModel(count_links):
            assert loop.run_until_complete(Link(2).invoke_agent("Count.", int)) == 3
    finally:
        loop.close()


async def test_a_forked_process_is_refused_and_does_not_hang(monkeypatch):
    monkeypatch.setattr(pool, "_process", -1)
    assert "'spawn' method" in await run(Ledger(), "1")


LEAVER = """
import asyncio, os, sys, threading, time
from peteos.repl.pool import pool
from peteos.testing import FunctionModel
from tests.support.coding import Ledger, code

ledger = Ledger()
with FunctionModel(lambda request: code("self.pay(1)\\nwhile True: pass")):
    threading.Thread(target=lambda: asyncio.run(ledger.invoke_agent("Go.")), daemon=True).start()
    while not (ledger.paid and pool.busy):
        time.sleep(0.01)
    time.sleep(0.05)
    print(*pool.busy, flush=True)
    {ending}
"""


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="reads /proc")
@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(0)"])
async def test_no_worker_outlives_the_process(ending, pytestconfig):
    command = [sys.executable, "-W", "error", "-c", LEAVER.format(ending=ending)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, cwd=pytestconfig.rootpath, check=True)

    def gone():
        try:
            return "(zombie)" in Path(f"/proc/{int(done.stdout)}/status").read_text()
        except OSError:
            return True

    await until(gone)
