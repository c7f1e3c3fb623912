"""A limit on the time that a piece of work may take."""

from time import thread_time


class Allowance:
    """Counts the thread's own time, so that a busy machine does not make a snapshot see less."""

    def __init__(self, seconds: float) -> None:
        self._left, self._most, self._last = seconds, seconds / 3, thread_time()

    def is_spent(self) -> bool:
        """Ask often. One long stretch is a garbage collection or a coarse clock, and cannot spend it all."""
        now = thread_time()
        self._left -= min(now - self._last, self._most)
        self._last = now
        return self._left <= 0
