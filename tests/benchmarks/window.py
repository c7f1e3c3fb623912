"""The real window against its goals: launch, idle CPU, delay, 200 agents streaming at once, and a soak.

    python -m tests.benchmarks.window [launch] [delay] [crowd] [soak] [--minutes 10] [--rounds 6]

It uses the screen if there is one. Set QT_QPA_PLATFORM=offscreen otherwise.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, perf_counter, perf_counter_ns, process_time

from PySide6.QtCore import QEvent, QEventLoop, QObject, QTimer
from PySide6.QtWidgets import QApplication

import peteos
from peteos.debug import Invoke
from peteos.events import RunFinished, TextDelta
from tests.benchmarks.large_traces import load, memory, real_window
from tests.benchmarks.window_shell import launch as launch_once
from tests.benchmarks.window_stalls import longest_stall
from tests.support.connections import only_own_servers

AGENTS = 200
AGENT = """
from peteos import AgenticObject, agentic_object, tool

@agentic_object(auto_approve_tools=["look"])
class Clerk(AgenticObject):
    looked = 0

    @tool
    def look(self, row: int):
        self.looked += 1
        return f"row {row}: " + "value " * 30

@agentic_object(auto_approve_tools=["look"])
class Employer(Clerk):
    @tool
    async def look(self, row: int):
        return Clerk.look(self, row) if row else await Clerk().invoke_agent("Look it up.")
"""


async def serve():
    """A model that writes 50 words a second. Its name says how many steps a run has, and words a step."""
    from aiohttp import web

    from tests.benchmarks.peers.server import chunk

    async def complete(request):
        body = await request.json()
        steps, words = map(int, body["model"].split("-"))
        step = sum(message["role"] == "tool" for message in body["messages"])
        function = {"name": "look", "arguments": f'{{"row": {step}}}'}
        call = chunk(tool_calls=[{"index": 0, "id": f"c{step}", "type": "function", "function": function}])
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        word = f"data: {chunk(content='word ')}\n\n".encode()
        for _ in range(words):
            await response.write(word)
            await asyncio.sleep(0.02)
        for last in (*([call, chunk("tool_calls")] if step < steps - 1 else [chunk("stop")]), "[DONE]"):
            await response.write(f"data: {last}\n\n".encode())
        return response

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


@contextmanager
def clerks(folder, model, count, kind="Clerk"):
    """The window, and a function that runs each of some agents once and returns the longest stall."""
    (folder / "clerk.py").write_text(AGENT, encoding="utf-8")
    command = [sys.executable, "-m", __spec__.name, "--serve"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, only_own_servers() as allowed:
        try:
            allowed.add(port := int(server.stdout.readline()))
            peteos.configure(backends=[{"name": "m", "url": f"http://127.0.0.1:{port}", "models": [model]}])
            with real_window(folder) as (link, window):
                yield window, _runner(link.workspace, folder / "clerk.py", count, kind)
        finally:
            server.kill()


def _runner(workspace, target, count, kind):
    made, ends = [], []

    def make(found):
        (info,) = [info for info in found.classes if info.name == kind]
        for _ in range(count):
            workspace.create_instance(info.id, "", made.append)

    def run(how_many=count):
        ends.clear()
        workspace.start_run(made[0], "Look it up.")  # This one is shown.
        for id in made[1:how_many]:
            workspace.send(Invoke(id, "Look it up."))
        stall = longest_stall(lambda: len(ends) == how_many, 100)
        assert set(ends) == {"ok"}, ends
        return stall

    def note(batch):
        ends.extend(e.status for e in batch if type(e) is RunFinished and not e.cause)

    workspace.events.connect(note)
    workspace.open_target(str(target), make)
    longest_stall(lambda: len(made) == count and not workspace.working)
    run(1)
    return run


def launch(folder, _):
    seconds = statistics.median(launch_once(str(folder), 0)[0] for _ in range(5))
    return f"usable after {seconds:.2f} s; idle at {launch_once(str(folder), 10)[1]:.2%} CPU"


class Delays(QObject):
    """From the making of each word of the run on show to the painting of the conversation that has it.

    A reply gets its row from the store, so its first words wait for that too.
    """

    def __init__(self, window):
        super().__init__(window)
        self.ms, self._unpainted, self._workspace = [], [], window.workspace
        window.workspace.events.connect(self._note)
        self._panel = window.docks.panels["Conversation"]
        self._panel.view.viewport().installEventFilter(self)

    def _note(self, events):
        shown = self._workspace.selection.run
        self._unpainted += [e for e in events if type(e) is TextDelta and e.run == shown]

    def eventFilter(self, _, event):
        if event.type() == QEvent.Type.Paint:
            rows = self._panel.model.rows
            self.ms += [
                (perf_counter_ns() - e.mono_ns) / 1e6 for e in self._unpainted if ("model", e.span) in rows
            ]
            self._unpainted = [e for e in self._unpainted if ("model", e.span) not in rows]
        return False

    def __str__(self):
        cuts = statistics.quantiles(self.ms, n=100, method="inclusive")
        return (
            f"on screen in {cuts[49]:.0f} ms (median), {cuts[98]:.0f} ms (99%), {max(self.ms):.0f} at worst"
        )


def delay(folder, _):
    with clerks(folder, "3-60", 1) as (window, run):
        delays = Delays(window)
        run()
        longest_stall(lambda: True, 1000)
        began = process_time()
        loop_for(5)
        return f"{delays}; idle after runs at {(process_time() - began) / 5:.2%} CPU"


def loop_for(seconds):
    loop = QEventLoop()
    QTimer.singleShot(seconds * 1000, loop.quit)
    loop.exec()


def crowd(folder, options):
    with clerks(folder, "3-50", AGENTS) as (window, run):
        window.docks.panels["Timeline"].all_runs.setChecked(True)
        delays, began, cpu = Delays(window), perf_counter(), process_time()
        stalls = ", ".join(f"{run():.0f}" for _ in range(options.rounds))
        wall, cpu = (perf_counter() - began) / options.rounds, (process_time() - cpu) / options.rounds
        took = f"{wall:.1f} s and {cpu:.1f} s of CPU a round"
        return f"longest stalls {stalls} ms; {took}; {delays}"


def soak(folder, options):
    """Ten agents run again and again, each hiring a new one for a run, with all runs in the timeline.

    Growth is taken over the second half, when the caches have filled.
    """
    with clerks(folder, "4-5", 10, "Employer") as (window, run):
        window.docks.panels["Timeline"].all_runs.setChecked(True)
        began, runs, samples, stall = monotonic(), 0, [], 0
        for tenth in range(1, 11):
            while monotonic() < began + tenth * options.minutes * 6:
                stall = max(stall, run())
                runs += 20
            samples.append((runs, memory("VmRSS")))
            print(
                f"  {runs:7,} runs  {samples[-1][1]:6.1f} MiB  {sys.getallocatedblocks():,} blocks",
                flush=True,
            )
        slope = statistics.linear_regression(*zip(*samples[4:], strict=True)).slope
        sizes = f"{samples[4][1]:.0f} MiB halfway, {samples[-1][1]:.0f} at the end"
        return f"{sizes}; {slope * 1024:.2f} KiB a run; longest stall {stall:.0f} ms"


def main():
    measures = {measure.__name__: measure for measure in (launch, delay, crowd, soak)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="MEASURE", help=f"of {', '.join(measures)}; else all")
    parser.add_argument("--minutes", type=float, default=10, help="the length of the soak")
    parser.add_argument("--rounds", type=int, default=6, help="how often the crowd runs")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(measures):
        parser.error(f"there is no measure {', '.join(unknown)}")
    if options.serve:
        asyncio.run(serve())
    elif len(options.names) == 1:
        QApplication(sys.argv)
        with tempfile.TemporaryDirectory() as folder:
            name = options.names[0]
            print(f"{name}: {measures[name](Path(folder), options)}; {load()}", flush=True)
    else:
        for name in options.names or measures:  # Each has a process of its own.
            lengths = [f"--minutes={options.minutes}", f"--rounds={options.rounds}"]
            subprocess.run([sys.executable, "-m", __spec__.name, name, *lengths], check=True)


if __name__ == "__main__":
    main()
