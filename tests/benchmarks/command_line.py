"""Times the command at a usual size and at ten times that, on Linux or macOS.

    python -m tests.benchmarks.command_line [--times 1] [start] [targets] [JOB...]

The jobs are those of `scaling`. Each figure is a whole process's CPU time and peak memory. Growth is the
time for each unit of the large job over that of the usual one. Start-up keeps it under 1; `--times`
multiplies both sizes, so that start-up hides less.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.peers.serving import serving
from tests.benchmarks.scaling import CASES

JOBS = ("tools", "schema", "steps", "prompts", "depth", "objects", "fan_out", "roles", "image", "waiters")
COMMAND = (sys.executable, "-m", "workbench.cli")
# A process starts with its parent's peak memory, so the parent has to be small.
METER = """
import os, sys
child = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ)
_, status, used = os.wait4(child, 0)
mib = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
open(sys.argv[1], "w").write(f"{used.ru_utime + used.ru_stime} {mib}")
sys.exit(os.waitstatus_to_exitcode(status))
"""
SCRIPT = """
import asyncio, pathlib, sys, tempfile
from tests.benchmarks.scaling import CASES
name, size, url = sys.argv[1:]
asyncio.run(CASES[name][2](int(size), pathlib.Path(tempfile.mkdtemp(dir=".")), url)())
"""
# The command as it is, but its window closes once it has drawn what it opened.
OPEN = """
import sys
from workbench import app, cli
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

def open_targets(workspace, *arguments, real=app.open_targets):
    def look():
        if workspace.working:
            return QTimer.singleShot(10, look)
        assert workspace.selection.run or any(each.classes for each in workspace.imports.values())
        QTimer.singleShot(50, QApplication.exit)
    real(workspace, *arguments)
    look()

app.open_targets = open_targets
sys.exit(cli.main())
"""
TARGETS = {
    "tools": """
from tests.benchmarks.peers.measure import make_tools
Finder = type("Finder", (AgenticObject,), {t.__name__: tool(staticmethod(t)) for t in make_tools(SIZE)})
""",
    "schema": """
from pydantic import create_model
kind = int
for level in range(SIZE):
    kind = globals()[f"Level{level}"] = create_model(f"Level{level}", inner=(list[kind], ...))
class Clerk(AgenticObject):
    @tool
    def file(self, tree: kind): ...
""",
    "roles": """
for number in range(SIZE):
    globals()[f"Role{number}"] = type(f"Role{number}", (AgenticObject,), {"__doc__": "You work."})
""",
}


def measure(folder, *command):
    """Return the CPU seconds and peak MiB of a command that must succeed."""
    environment = {
        **os.environ,
        **{f"XDG_{kind}_HOME": str(folder) for kind in ("CONFIG", "DATA", "STATE")},
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "QT_QPA_PLATFORM": "offscreen",
    }
    meter = [sys.executable, "-IS", "-c", METER, "used.txt", *map(str, command)]
    with (folder / "output.txt").open("wb") as output:
        done = subprocess.run(meter, cwd=folder, env=environment, stdout=output, stderr=subprocess.PIPE)
    if done.returncode or b"Traceback" in done.stderr:
        said = done.stderr + (folder / "output.txt").read_bytes()[-2000:]
        raise SystemExit(f"{command} failed:\n{said.decode()}")
    return tuple(map(float, (folder / "used.txt").read_text().split()))


def configure(folder, url):
    backend = {"name": "mock", "url": url, "models": ["1-1"]}
    (folder / "peteos.json").write_text(json.dumps({"backends": [backend]}))


def job(name, size, folder, url):
    (folder / "job.py").write_text(SCRIPT)
    run, script = (*COMMAND, "run", "--no-window"), ("job.py", name, size, url)
    yield "run", measure(folder, *run, *script)
    yield "run --record", measure(folder, *run, "--record", "job.ptrace", *script)
    for format in ("jsonl", "markdown", "otlp", "pytest"):
        yield format, measure(folder, *COMMAND, "export", "job.ptrace", "--format", format)
    yield "open the trace", measure(folder, sys.executable, "-c", OPEN, "job.ptrace")


def target(name, size, folder, url):
    configure(folder, url)
    (folder / "target.py").write_text(f"from peteos import AgenticObject, tool\nSIZE = {size}{TARGETS[name]}")
    if name == "roles":
        (folder / "roles").mkdir()
        CASES[name][2](size, folder / "roles", url)
    yield "doctor", measure(folder, *COMMAND, "doctor", "target.py")
    yield "open the target", measure(folder, sys.executable, "-c", OPEN, "target.py")


def start(url):
    with tempfile.TemporaryDirectory() as name:
        configure(folder := Path(name), url)
        (folder / "empty.py").touch()
        for words in ("--help", "export --help", "run --help", "run --no-window empty.py", "doctor"):
            seconds, mib = min(measure(folder, *COMMAND, *words.split()) for _ in range(3))
            print(f"| | | {words} | {seconds * 1e3:,.0f} | {mib:.0f} | |", flush=True)


def compare(commands, name, times, url):
    sizes, results = [CASES[name][1] * times * factor for factor in (1, 10)], []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            results.append(dict(commands(name, size, Path(folder), url)))
    for command, (small, small_mib) in results[0].items():
        large, large_mib = results[1][command]
        cells = f"{small * 1e3:,.0f}, {large * 1e3:,.0f} | {small_mib:.0f}, {large_mib:.0f}"
        print(f"| {name} | {sizes[0]:,}, {sizes[1]:,} | {command} | {cells} | {large / small / 10:.1f} |")
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", default=["start", "targets", *JOBS], metavar="JOB")
    parser.add_argument("--times", type=int, default=1)
    options = parser.parse_args()
    print("| Job | Sizes | Command | ms | MiB | Growth |\n" + "| --- " * 6 + "|")
    with serving() as url:
        for name in options.names:
            if name == "start":
                start(url)
            elif name == "targets":
                for each in TARGETS:
                    compare(target, each, options.times, url)
            else:
                compare(job, name, options.times, url)


if __name__ == "__main__":
    main()
