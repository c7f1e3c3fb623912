"""The worker processes, and a thread to drive each. They belong to no event loop, so all loops share them."""

import atexit
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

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
        self._unfinished = 0
        self._monty: Monty | None = None
        self.busy: set[int] = set()
        """The process ids of the workers that hold code now."""

    @property
    def wanted(self) -> bool:
        """Whether a job is waiting for a worker."""
        return self._unfinished > MAX_WORKERS

    def submit(self, job: Callable[[], None]) -> None:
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
            return self._monty

    def close(self) -> None:
        for pid in tuple(self.busy):
            kill(pid)
        if self._monty is not None:
            self._monty.__exit__(None, None, None)


def kill(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))


pool = Pool()
atexit.register(pool.close)
