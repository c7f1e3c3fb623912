"""Writes events to a trace file, off the thread that makes them."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from queue import SimpleQueue

from peteos.events import Event, TextDelta, observe
from peteos.trace.batch import Batch
from peteos.trace.format import TraceError, open_trace

_BATCH_EVENTS = 2000
_GATHER_SECONDS = 0.01


class TraceWriter:
    """Adds events to a trace, which it creates if need be. Raises TraceError for any other file."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.error: TraceError | None = None
        """Why recording stopped, if it did. Later events are dropped; runs go on."""
        self._db = open_trace(self.path, write=True)
        self._queue: SimpleQueue[Event | threading.Event | None] = SimpleQueue()
        self._closed = False
        self._closing = threading.Lock()
        self._thread = threading.Thread(target=self._work, name="peteos-trace", daemon=True)
        self._thread.start()

    def add(self, event: Event) -> None:
        """Queue an event, from any thread. Text deltas are not stored."""
        if not self._closed and type(event) is not TextDelta:
            self._queue.put(event)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for the events added so far. Return whether they are in the file."""
        written = threading.Event()
        with self._closing:
            if self._closed:
                return not self._thread.is_alive() and self.error is None
            self._queue.put(written)
        return written.wait(timeout) and self.error is None

    def close(self, timeout: float | None = None) -> None:
        """Write what is left and close the file."""
        with self._closing:
            self._closed = True
            self._queue.put(None)
        self._thread.join(timeout)

    def _work(self) -> None:
        batch = Batch()
        with closing(self._db):
            while True:
                taken = [self._queue.get()]
                if isinstance(taken[0], Event) and self._queue.qsize() < _BATCH_EVENTS:
                    time.sleep(_GATHER_SECONDS)
                taken += [self._queue.get() for _ in range(min(self._queue.qsize(), _BATCH_EVENTS))]
                events = [item for item in taken if isinstance(item, Event)]
                if events and self.error is None:
                    self._write(batch, events)
                for item in taken:
                    if isinstance(item, threading.Event):
                        item.set()
                if any(item is None for item in taken):
                    return

    def _write(self, batch: Batch, events: list[Event]) -> None:
        try:
            for event in events:
                batch.add(event)
            batch.write(self._db)
        except Exception as error:
            self.error = TraceError(f"Recording to {self.path} stopped: {error}")
            logging.getLogger("peteos").exception("%s", self.error)


@contextmanager
def record(path: str | PathLike[str]) -> Iterator[TraceWriter]:
    """Record the runs that start in this block, on any thread. An existing trace is added to."""
    with closing(TraceWriter(path)) as writer, observe(writer.add, everywhere=True):
        yield writer
