"""Compares CPU time with other agent libraries', on Linux: python -m tests.benchmarks.peers"""

import argparse
import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

import platformdirs

from tests.benchmarks.peers.serving import serving

HERE = Path(__file__).parent
PEERS = {
    "agno": ["agno", "openai"],
    "pydantic_ai": ["pydantic-ai-slim[openai]"],
    "openai_agents": ["openai-agents"],
}
OURS = ["bare", "peteos", "recorded"]
# Each kind of work gives one row or two: a label, a unit and its size.
WORK = {
    "step": [("one step of a 10-step run with 5 tools", "ms", 1e-3)],
    "streamed": [("the same, streamed", "ms", 1e-3)],
    "chunk": [("one chunk of a 5,000-chunk stream", "µs", 1e-6)],
    "crowd": [("200 agents at once, 5 steps each", "s", 1)],
    "deep": [("step 200 of a run with 1 KB results", "ms", 1e-3)],
    "cold": [
        ("process start to the end of a 2-step run", "ms", 1e-3),
        ("memory at that point", "MiB", 1 << 20),
    ],
    "cold_typed": [("that start, if a tool takes a dataclass", "ms", 1e-3), ("memory then", "MiB", 1 << 20)],
    "making": [("making an agent with 10 tools", "µs", 1e-6), ("its size", "KiB", 1 << 10)],
}
NOT_APPLICABLE = {("bare", "making"), *(("recorded", work) for work in ("making", "cold", "cold_typed"))}


def python_for(client):
    if client in OURS:
        return sys.executable
    home = platformdirs.user_cache_path("peteos") / "peers" / client
    python, uv = home / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--compile-bytecode", "--python", python, *PEERS[client]], check=True
    )
    version = f"import importlib.metadata as m; print(m.version({PEERS[client][0].partition('[')[0]!r}))"
    print(client, subprocess.check_output([python, "-c", version], text=True).strip())
    return python


def measure(python, client, work, url):
    """Return the figures, and what the server saw of the work."""
    environment = {**os.environ, "NO_PROXY": "127.0.0.1", "PYTHONDONTWRITEBYTECODE": ""}
    command = [python, HERE / "measure.py", client, work, url]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{client} failed at {work}:\n{done.stderr}")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/tally") as tally:
        return [float(figure) for figure in done.stdout.splitlines()[-1].split()], json.load(tally)


def compare(pythons, work, url, rounds):
    figures, tallies = {}, {}
    for _ in range(5 if work.startswith("cold") else rounds):
        for client, python in pythons.items():
            if (client, work) not in NOT_APPLICABLE:
                measured, tallies[client] = measure(python, client, work, url)
                figures[client] = list(map(min, measured, figures.get(client, measured)))
    if any(tally != tallies["peteos"] for tally in tallies.values()):
        sys.exit(f"The clients did not do the same work at {work}: {tallies}")
    for index, (label, unit, size) in enumerate(WORK[work]):
        row = {client: values[index] / size for client, values in figures.items()}
        cells = [f"{float(f'{row[client]:.3g}'):g}" if client in row else "" for client in pythons]
        best = min((row[peer] for peer in PEERS if peer in row), default=0)
        gains = [f"{best / row[client]:.1f}x" if best and client in row else "" for client in OURS[1:]]
        print(f"| {label} ({unit}) |", " | ".join(cells + gains), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--rounds", type=int, default=1, help="processes for each figure; the best counts")
    options = parser.parse_args()
    pythons = {client: python_for(client) for client in [*options.peers, *OURS]}
    print("| Work |", " | ".join(pythons), "| peteos against the best peer | recorded against it |")
    print("| --- " * (len(pythons) + 3) + "|")
    with serving() as url:
        for work in options.work:
            compare(pythons, work, url, options.rounds)


if __name__ == "__main__":
    main()
