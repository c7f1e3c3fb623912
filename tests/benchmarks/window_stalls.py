"""The longest time for which the real window is unresponsive while user code does something heavy.

    python -m tests.benchmarks.window_stalls

It uses the screen if there is one. Set QT_QPA_PLATFORM=offscreen otherwise.
"""

import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from time import perf_counter

from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

from tests.support.wire import WireServer, call
from workbench.host import open_workspace
from workbench.state import Selection
from workbench.window import MainWindow

AGENT = """
import time
from peteos import AgenticObject, agentic_object, tool

@agentic_object(auto_approve_tools=["sleep", "compute", "fetch"])
class Heavy(AgenticObject):
    @tool
    def sleep(self):
        time.sleep(2)
    @tool
    def compute(self):
        end = time.monotonic() + 2
        while time.monotonic() < end:
            pass
    @tool
    def fetch(self):
        return "A line of a large result, fifty characters long..\\n" * 100_000
    @tool
    def save(self, text: str): ...
"""
ROUNDS = 3


def longest_stall(done, linger_ms=300):
    """Run the event loop until a little after `done()`, and return its longest gap in ms."""
    loop, timer = QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)
    ticks, ending = [perf_counter()], []

    def tick():
        if not ending and done():
            ending.append(perf_counter() + linger_ms / 1000)
        ticks.append(perf_counter())
        if (ending and ticks[-1] > ending[0]) or ticks[-1] > ticks[0] + 60:
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    if not ending:
        raise TimeoutError("The scenario did not end.")
    return max(later - earlier for earlier, later in pairwise(ticks)) * 1000


def measure(window, server, target):
    workspace, made = window.workspace, []

    def run(*replies):
        """Allow whatever is asked, and then open the call in the Inspector."""
        server.replies.extend([*replies, "Done."])
        earlier = workspace.selection.run
        workspace.start_run(made[0], "Go.")

        def done():
            window.approval.allow.click()
            shown = workspace.selection.run
            if shown == earlier or workspace.active_runs or not (row := workspace.trace.run(shown)):
                return False
            if row.status:
                calls = [span for span in workspace.trace.items(shown) if span.kind == "tool"]
                assert [span.status for span in (row, *calls)] == ["ok"] * (len(replies) + 1), row
                for span in calls:
                    workspace.select(Selection(object=made[0], run=shown, span=span.id))
            return bool(row.status)

        return longest_stall(done)

    longest_stall(lambda: True)
    workspace.open_target(
        target, lambda found: workspace.create_instance(found.classes[0].id, "", made.append)
    )
    yield "opening a target, with the imports for a run", [longest_stall(lambda: not workspace.working)], None
    yield "the first run", [run()], None
    for name, reply, goal in [
        ("a tool that blocks for 2 s", call("sleep"), 50),
        ("a tool that computes for 2 s", call("compute"), None),
        ("a 5 MB result, opened in the Inspector", call("fetch"), 200),
        ("5 MB of arguments, shown for approval", call("save", text="word " * 1_000_000), None),
    ]:
        yield name, [run(reply) for _ in range(ROUNDS)], goal


def main():
    app = QApplication(sys.argv)
    with tempfile.TemporaryDirectory() as name, WireServer() as server, server.configured():
        folder = Path(name)
        (folder / "heavy.py").write_text(AGENT, encoding="utf-8")
        link = open_workspace(folder / "stalls.ptrace")
        try:
            window = MainWindow(link.workspace, QSettings(f"{folder}/window.ini", QSettings.Format.IniFormat))
            window.resize(1280, 720)
            window.show()
            print(f"Longest stall of each round, on {app.platformName()}:")
            for scenario, stalls, goal in measure(window, server, str(folder / "heavy.py")):
                figures = ", ".join(f"{stall:.0f}" for stall in stalls)
                print(f"  {scenario:48}{figures} ms" + (f" (goal: under {goal})" if goal else ""))
            window.close()
        finally:
            link.close()


if __name__ == "__main__":
    main()
