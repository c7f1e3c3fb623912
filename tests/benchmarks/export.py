"""How fast each format is written, and in how much memory: python -m tests.benchmarks.export [EVENTS]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peteos.trace import Trace, export
from tests.benchmarks.store import peak_mib
from tests.support.traces import write_trace


def measure(path, format, count):
    began = time.process_time()
    with Trace(path) as trace:
        size = sum(map(len, export(trace, format)))
    rate = int(count) / (time.process_time() - began)
    print(
        f"  {format:<9}{rate:>9,.0f} events a CPU second{size / 1e6:>7.0f} MB{peak_mib():>6.0f} MiB at peak"
    )


def write(path, shape, count):
    write_trace(path, shape, int(count))


def main(count="100000"):
    # Each step has a process of its own, so that its peak is its own.
    again = [sys.executable, "-m", "tests.benchmarks.export"]
    for shape in ("long_run", "short_runs"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "runs.ptrace"
            print(f"{shape}, {int(count):,} events", flush=True)
            subprocess.run([*again, "write", path, shape, count], check=True)
            for format in ("jsonl", "markdown", "otlp"):
                subprocess.run([*again, "measure", path, format, count], check=True)


if __name__ == "__main__":
    if sys.argv[2:]:
        {"write": write, "measure": measure}[sys.argv[1]](*sys.argv[2:])
    else:
        main(*sys.argv[1:])
