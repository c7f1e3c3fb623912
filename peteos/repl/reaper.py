"""A small process that kills the busy workers if this one dies without cleaning up.

An idle worker ends when its pipe closes, but one that is running code would not notice.
"""

import subprocess
import sys
from contextlib import suppress

_PROGRAM = """
import os, sys
busy = set()
for line in sys.stdin.buffer:
    (busy.add if int(line) > 0 else busy.discard)(abs(int(line)))
for pid in busy:
    try:
        os.kill(pid, 9)
    except OSError:
        pass
"""


class Reaper:
    """If it cannot start, such a worker still ends at the code's time limit."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        if sys.executable and not getattr(sys, "frozen", False):  # A frozen program is no interpreter.
            with suppress(OSError):
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _PROGRAM],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Out of the reach of Ctrl+C.
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )

    def tell(self, pid: int, *, busy: bool) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError, ValueError):
                self._process.stdin.write(b"%d\n" % (pid if busy else -pid))

    def close(self) -> None:
        """Kill the busy workers, and end."""
        if self._process:
            with suppress(subprocess.TimeoutExpired):
                self._process.communicate(timeout=1)
