"""A writer that can move to another trace without a break, and moves into memory if a file fails."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from peteos.events import Event, MessageAdded
from peteos.trace.copying import copy_runs
from peteos.trace.format import TraceError, in_memory, memory_path, open_trace
from peteos.trace.rewriting import give_way
from peteos.trace.writer import TraceWriter


class SwitchingWriter(TraceWriter):
    """`path` is where events go now. Open runs move along whole, and a thread follows with its next turn."""

    _GATHER_SECONDS = 0.01  # A window is waiting to show them.

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.memory = Path(path) if in_memory(Path(path)) else memory_path()
        """A trace that touches no disk, and lasts as long as this writer."""
        self.setback: TraceError | None = None
        """Why the writer last left a file, or could not move to one."""
        self._left: dict[Path, sqlite3.Connection] = {}
        """They stay open: that keeps a trace in memory alive, and a file's threads from being erased."""
        super().__init__(path)

    def move(self, path: str | os.PathLike[str]) -> None:
        """Go on in another trace, after the events added so far."""
        self._queue.put(lambda: self._try_move(Path(path).expanduser()))

    def close(self, timeout: float | None = None) -> None:
        if timeout is not None:
            give_way(self.path)
        super().close(timeout)

    def _try_move(self, path: Path) -> None:
        try:
            if path != self.path and self.error is None:
                self._move(path)
        except (TraceError, sqlite3.Error) as error:
            self.setback = TraceError(f"Recording could not move to {path}: {error}")

    def _move(self, path: Path) -> None:
        if path not in self._left:
            self._left[path] = open_trace(path, write=True)
        copy_runs(self.path, path, self._batch.open_roots)
        self._left[self.path], self._db = self._db, self._left.pop(path)
        self.path = path

    def _write(self, events: list[Event]) -> None:
        if self._left:
            ends = [e.previous for e in events if type(e) is MessageAdded and e.origin == "prompt"]
            # If this fails, so does the write that follows, and that is reported.
            with suppress(sqlite3.Error):
                self._fetch_threads(ends)
        super()._write(events)

    def _fetch_threads(self, ends: list[str]) -> None:
        query = "SELECT 1 FROM messages WHERE id = ?"
        if missing := [id for id in ends if id and not self._db.execute(query, (id,)).fetchall()]:
            for path in self._left:
                copy_runs(path, self.path, (), missing)

    def _store(self) -> None:
        try:
            super()._store()
        except sqlite3.Error as error:
            if self.path == self.memory or self._closed:  # Memory ends with the writer.
                raise
            failed = self.path
            self._move(self.memory)
            self._fetch_threads(self._batch.links)
            self.setback = TraceError(f"Recording to {failed} stopped: {error}.")
            super()._store()

    def _finish(self) -> None:
        for db in self._left.values():
            with closing(db), suppress(sqlite3.Error):
                self._batch.close(db)
        super()._finish()
