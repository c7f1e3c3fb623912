"""What the tests of installing share."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAUNCHER = Path("tests/support/launch_installed.py")


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_demo(printed):
    """Given the launcher's output, return what it saw."""
    seen = json.loads(printed)
    assert json.loads(seen["answer"])["refunded"] == 56.5
    assert {"app.svg", "check.svg", "button Run"} <= seen["pictures"].keys()
    assert [name for name, drawn in seen["pictures"].items() if not drawn] == []
    return seen
