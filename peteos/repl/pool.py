"""The worker processes, and a thread to drive each. They belong to no event loop, so all loops share them."""

import atexit
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

from peteos.repl.reaper import Reaper

if TYPE_CHECKING:
    from pydantic_monty import Monty

MAX_WORKERS = min(max(os.cpu_count() or 1, 4), 16)


class Pool:
    """Not a ThreadPoolExecutor, which makes the exit wait for running code and takes no job after it."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._mutex = threading.Lock()
        self._starting = threading.Lock()
        self._threads = 0
        self._process = 0
        """The id of the process that first used it."""
        self._unfinished = 0
        self._monty: Monty | None = None
        self._reaper: Reaper | None = None
        self.busy: set[int] = set()
        """The process ids of the workers that hold code now."""

    @property
    def wanted(self) -> bool:
        """Whether a job is waiting for a worker."""
        return self._unfinished > MAX_WORKERS

    def submit(self, job: Callable[[], None]) -> None:
        if self._process not in (0, os.getpid()):  # Monty's own threads are gone, so it would hang.
            raise RuntimeError(
                "The sandbox cannot run in a process that was forked after using it. "
                "Start the process with multiprocessing's 'spawn' method."
            )
        self._process = os.getpid()
        with self._mutex:
            if self._threads <= self._unfinished and self._threads < MAX_WORKERS:
                threading.Thread(target=self._serve, name="peteos sandbox", daemon=True).start()
                self._threads += 1
            self._unfinished += 1
        self._jobs.put(job)

    def _serve(self) -> None:
        while True:
            self._jobs.get()()
            with self._mutex:
                self._unfinished -= 1

    def monty(self) -> "Monty":
        with self._starting:
            if self._monty is None:
                from pydantic_monty import Monty

                self._monty = Monty(min_processes=0, max_processes=MAX_WORKERS).__enter__()
                self._reaper = Reaper()
            return self._monty

    @contextmanager
    def using(self, pid: int) -> Iterator[None]:
        """Count a worker as busy."""
        assert self._reaper
        self.busy.add(pid)
        self._reaper.tell(pid, busy=True)
        try:
            yield
        finally:
            self._reaper.tell(pid, busy=False)
            self.busy.discard(pid)

    def close(self) -> None:
        if self._process != os.getpid():
            return
        if self._reaper:
            self._reaper.close()
        if self._monty is not None:
            self._monty.__exit__(None, None, None)


def kill(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))


pool = Pool()
atexit.register(pool.close)
