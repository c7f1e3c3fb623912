"""Measures writing and reading traces: python -m tests.benchmarks.store [EVENTS...]

Each shape and size runs in a fresh process, in a temporary folder. A million events take about 800 MB there.
"""

import asyncio
import gc
import itertools
import multiprocessing
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, nullcontext
from pathlib import Path

from peteos import AgenticObject, tool
from peteos.testing import FunctionModel, calls, says
from peteos.trace import Trace, TraceWriter, record
from tests.support.traces import SHAPES, make_events, write_trace

RATE = 50_000
WORKBENCH_SWITCH_SECONDS = 0.0002


def milliseconds(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def peak_mib():
    if sys.platform == "win32":
        return float("nan")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def stored_events(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("SELECT count(*) FROM events").fetchone()[0]


def first_view(path):
    with Trace(path) as trace:
        trace.objects()
        trace.items(trace.runs()[0].id)


def size_and_reads(folder, shape, count):
    path = folder / "a.ptrace"
    start = time.perf_counter()
    written = write_trace(path, shape, count)
    rate = written / (time.perf_counter() - start)
    assert stored_events(path) == written
    row = f"{shape:<14}{count:>10,}{rate:>10,.0f}{path.stat().st_size / written:>9,.0f}{peak_mib():>7.0f}"
    row += f"{milliseconds(lambda: first_view(path)):>8.1f}"
    with Trace(path) as trace:
        run = trace.runs(limit=1)[0]
        late = trace.spans(since=trace.change() - 1)[-1]
        minute = {"start_ns": late.start_ns - 60 * 10**9, "end_ns": late.start_ns}
        pages = [
            lambda: trace.runs(before=late.number // 2),
            lambda: trace.items(run.id, after=late.number // 2),
            lambda: trace.items(run.id, since=trace.change() - 1),
            lambda: trace.child_runs(run.id, after=late.number // 2),
            lambda: trace.spans(root=run.id, after=late.number // 2, limit=200),
            lambda: trace.spans(since=trace.change() - 1, limit=200),
            lambda: trace.spans(**minute),
            lambda: trace.spans(root=run.id, **minute),
        ]
        call = next(span for span in trace.spans(limit=10) if span.kind == "tool")
        row += f"{max(map(milliseconds, pages)):>8.1f}{milliseconds(lambda: trace.detail(call.id)):>9.1f}"
    return row


def intake(folder, shape, switch_seconds, seconds=4):
    """One thread feeds events at a steady rate, while this one reads like a window at 60 frames a second."""
    sys.setswitchinterval(switch_seconds)
    path, events = folder / "a.ptrace", list(make_events(shape, RATE * seconds))
    gc.freeze()  # A window would not hold all the events, so its collector would not walk them.
    writer, finished = TraceWriter(path), []

    def feed():
        waiting = iter(events)
        for tick in itertools.count(1):
            if not (part := list(itertools.islice(waiting, RATE // 200))):
                break
            for event in part:
                writer.add(event)
            time.sleep(max(0, start + tick / 200 - time.perf_counter()))
        finished.append(milliseconds(writer.flush))

    frames, start = [], time.perf_counter()
    threading.Thread(target=feed).start()
    with Trace(path) as trace:
        while not finished:
            due = time.perf_counter() + 1 / 60
            time.sleep(1 / 60)
            trace.change()
            for run in trace.runs(limit=1):
                trace.items(run.id)
            frames.append((time.perf_counter() - due) * 1000)
    rate = len(events) / (time.perf_counter() - start)
    writer.close()
    times = f"{statistics.median(frames):>8.1f}{max(frames):>8.1f}{finished[0]:>9.0f}"
    return (
        f"{shape:<14}{switch_seconds * 1000:>7.1f}{rate:>10,.0f}{times}{len(events) - stored_events(path):>6}"
    )


class Counter(AgenticObject):
    """Count."""

    @tool
    def add(self, amount: int) -> int:
        """Add one."""
        return amount + 1


def step_cost(folder, steps=150, rounds=30):
    def play(request):
        return calls("add", amount=1) if len(request.messages) < 2 * steps else says("Done")

    async def microseconds(recording):
        with FunctionModel(play), recording:
            start = time.thread_time()
            await Counter().invoke_agent("Go")
            return (time.thread_time() - start) / steps * 1e6

    async def compare():
        path = folder / "a.ptrace"
        return [(await microseconds(nullcontext()), await microseconds(record(path))) for _ in range(rounds)]

    plain, recorded = map(statistics.median, zip(*asyncio.run(compare()), strict=True))
    return f"A step takes {plain:.0f} µs of the run's thread; recording adds {recorded - plain:.0f} µs."


def write_delay(folder):
    """What a crash could lose: the time to the file, while the run's thread computes without a pause."""
    delays = []
    with closing(TraceWriter(folder / "a.ptrace")) as writer:
        events = make_events("short_runs", 10_000)
        for _ in range(50):
            for event in itertools.islice(events, 30):
                writer.add(event)
            waiter = threading.Thread(target=lambda: delays.append(milliseconds(writer.flush)))
            waiter.start()
            while waiter.is_alive():
                sum(range(100))
    return f"Beside a busy thread, events are in the file after {statistics.median(delays):.0f} ms" + (
        f" ({max(delays):.0f} at most)."
    )


def report(measure, *arguments):
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as pool:
        print(pool.submit(measure, Path(folder), *arguments).result(), flush=True)


if __name__ == "__main__":
    report(step_cost)
    report(write_delay)
    print(f"\nIntake of {RATE:,} events a second; times in ms")
    print(f"{'shape':<14}{'switch':>7}{'events/s':>10}{'frame':>8}{'worst':>8}{'backlog':>9}{'lost':>6}")
    for switch, shape in itertools.product((WORKBENCH_SWITCH_SECONDS, sys.getswitchinterval()), SHAPES):
        report(intake, shape, switch)
    print("\nMade and written flat out, then read; times in ms")
    print(
        f"{'shape':<14}{'events':>10}{'events/s':>10}{'B/event':>9}{'MiB':>7}{'open':>8}{'page':>8}{'payload':>9}"
    )
    for count, shape in itertools.product(map(int, sys.argv[1:] or (10_000, 100_000, 1_000_000)), SHAPES):
        report(size_and_reads, shape, count)
