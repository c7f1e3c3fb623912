"""Keeps full garbage collections out of a flood of events.

One stops every thread while it looks at every object. In a flood it has all the runs under way to look at,
and it lands on top of the window's own work. Young garbage is collected as usual.
"""

import gc
from collections.abc import Callable
from time import monotonic, thread_time

from workbench.host.turns import Turn
from workbench.state import Workspace

_LONGEST_WAIT = 20.0
_CROWD = 20
"""So many runs count as a flood, also in a lull between their steps."""
_LOOK_SECONDS = 0.1
_QUICK_SECONDS = 0.03
_NEVER = 2**30


class Collector:
    """`call` runs a function on the thread where the finalisers of the user's objects belong."""

    def __init__(self, workspace: Workspace, call: Callable[[Callable[[], object]], object]) -> None:
        self._workspace, self._call = workspace, call
        self._usual: int | None = None
        """The threshold of full collections, while they are put off."""
        self._deadline = self._took = 0.0
        self._turn = Turn(self._catch_up)

    def watch(self) -> None:
        if self._usual is None and self._is_busy():
            young, middle, self._usual = gc.get_threshold()
            gc.set_threshold(young, middle, _NEVER)
            self._deadline = monotonic() + _LONGEST_WAIT
            self._turn.ask(_LOOK_SECONDS)

    def close(self) -> None:
        self._turn.cancel()
        young, middle, old = gc.get_threshold()
        if self._usual is not None and old == _NEVER:  # Otherwise user code has set its own.
            gc.set_threshold(young, middle, self._usual)
        self._usual = None

    def _is_busy(self) -> bool:
        return self._workspace.flooded or len(self._workspace.active_runs) >= _CROWD

    def _catch_up(self) -> None:
        if self._is_busy() and monotonic() < self._deadline:
            self._turn.ask(_LOOK_SECONDS)
            return
        self.close()
        self._call(self._collect_if_near)

    def _collect_if_near(self) -> None:
        """One that is nearly due would come at the start of the next flood, before that is known for one.

        Slow ones are left to Python, which makes them rarer as the heap grows.
        """
        young, _, old = gc.get_threshold()
        if gc.isenabled() and young and gc.get_count()[2] > old // 2 and self._took < _QUICK_SECONDS:
            began = thread_time()
            gc.collect()
            self._took = thread_time() - began
