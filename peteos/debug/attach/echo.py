"""Copies a program's prints to the window, and leaves it the very streams that it was given."""

import sys
from contextlib import suppress
from typing import Any

from peteos.debug.areas.console import Console


class Echo(Console):
    def open(self) -> None:
        self._sender.start()
        for name in ("stdout", "stderr"):
            with suppress(AttributeError):  # There is no such stream.
                self._follow(name, getattr(sys, name))

    def finish(self) -> None:
        """Send what still waits, since a traceback is the last thing that a program prints."""
        self.close()
        self._sender.join()
        while self._waiting:
            self._send_some()

    def _follow(self, name: str, stream: Any) -> None:
        write = stream.write

        def write_and_copy(text: str, /) -> Any:
            written = write(text)
            self._add(name, text)
            return written

        stream.write = write_and_copy
