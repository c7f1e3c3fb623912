"""Runs the mock model in a process of its own, so that its work is not counted as the client's."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving():
    """Yield the server's URL."""
    command = [sys.executable, Path(__file__).with_name("server.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()
