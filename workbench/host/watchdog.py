"""Notices when user code holds the agent thread, and says where it is."""

from time import monotonic

from peteos.debug import Busy, busy_with
from peteos.debug.attach import BUSY_SECONDS
from workbench.host.thread import AgentThread
from workbench.host.turns import Turn
from workbench.state import Workspace

_TICK_SECONDS = 0.2


class Watchdog:
    """Pings the loop while a run or command is under way, and sleeps otherwise."""

    def __init__(self, thread: AgentThread, workspace: Workspace) -> None:
        self._thread = thread
        self._workspace = workspace
        self._pinged: float | None = None
        self._shown: Busy | None = None
        self.turn = Turn(self._tick)

    def watch(self) -> None:
        if self._workspace.working:
            self.turn.ask(_TICK_SECONDS)

    def _tick(self) -> None:
        pinged, busy = self._pinged, None
        if pinged is None and self._workspace.working:
            self._pinged = monotonic()
            self._thread.call(self._answer)
        elif pinged is not None and monotonic() - pinged >= BUSY_SECONDS:
            busy = busy_with(self._thread.ident)
        if pinged is not None or self._workspace.working:
            self.turn.ask(_TICK_SECONDS)
        if busy != self._shown:
            self._shown = busy
            self._workspace.busy.emit(busy)

    def _answer(self) -> None:
        self._pinged = None
