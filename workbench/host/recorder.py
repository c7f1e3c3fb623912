"""Writes a host's events to a trace, and says when there is more to read."""

import threading
from collections.abc import Callable
from os import PathLike
from time import monotonic

from PySide6.QtCore import QTimer

from peteos.events import Event, TextDelta
from peteos.trace import SwitchingWriter
from workbench.state import Workspace
from workbench.state.library import Library, library_of

_LONGEST_REST = 0.25
_FLOOD_REST = 0.1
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
        self._workspace, self._library = workspace, library_of(workspace)
        self._library.attach(self.writer)
        self._rested = 0.0
        self._timer = QTimer(singleShot=True)
        self._timer.timeout.connect(self._catch_up)

    def check(self) -> None:
        """Soon tell the workspace what has been stored or has failed. Call it on the GUI thread."""
        if self._library and not self._closed and not self._timer.isActive():
            self._timer.start(max(int((self._rested - monotonic()) * 1000), 0))

    def _catch_up(self) -> None:
        """In a turn of its own, and for at most a fifth of the time, so that a flood leaves room to paint."""
        began = monotonic()
        if self._library:
            self._library.check()
        rest = max(5 * (monotonic() - began), _FLOOD_REST * self._workspace.flooded)
        self._rested = began + min(rest, _LONGEST_REST)

    def add(self, event: Event) -> None:
        if type(event) is not TextDelta:
            self.writer.add(event)
            if not self._behind.is_set():
                self._behind.set()

    def close(self, seconds: float) -> None:
        self._closed = True
        if self._library:
            self._library.closed = True
            self._timer.stop()  # If another thread's garbage collection freed it running, Qt would crash.
        self._behind.set()
        self.writer.close(seconds)

    def _follow(self) -> None:
        while not self._closed:
            self._behind.wait()
            self._behind.clear()
            if not self.writer.flush(_PATIENCE) and self.writer.error is None:
                self._behind.set()
            self._written()
