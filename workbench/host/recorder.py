"""Writes a host's events to a trace, and says when there is more to read."""

import threading
from collections.abc import Callable
from os import PathLike

from peteos.events import Event, TextDelta
from peteos.trace import SwitchingWriter
from workbench.host.turns import Turn
from workbench.state import Workspace
from workbench.state.library import Library, library_of

_PATIENCE = 0.1
"""How long a backlog may keep what is already written from being announced."""


class Recorder:
    """`written` is called on a thread of its own, which sleeps while no event comes."""

    def __init__(self, path: str | PathLike[str], written: Callable[[], object]) -> None:
        self.writer = SwitchingWriter(path)
        self._written = written
        self._behind = threading.Event()
        self._closed = False
        self._library: Library | None = None
        threading.Thread(target=self._follow, name="workbench-stored", daemon=True).start()

    def serve(self, workspace: Workspace) -> None:
        """Let a workspace's library steer the recording. Call it before any panel is built."""
        self._library = library_of(workspace)
        self._library.attach(self.writer)
        self._catch_up = Turn(self._library.check)

    def check(self) -> None:
        """Soon tell the workspace what has been stored or has failed. Call it on the GUI thread."""
        if self._library and not self._closed:
            self._catch_up.ask_rested()

    def add(self, event: Event) -> None:
        if type(event) is not TextDelta:
            self.writer.add(event)
            if not self._behind.is_set():
                self._behind.set()

    def close(self, seconds: float) -> None:
        self._closed = True
        if self._library:
            self._library.closed = True
            self._catch_up.cancel()
        self._behind.set()
        self.writer.close(seconds)

    def _follow(self) -> None:
        while not self._closed:
            self._behind.wait()
            self._behind.clear()
            if not self.writer.flush(_PATIENCE) and self.writer.error is None:
                self._behind.set()
            self._written()
