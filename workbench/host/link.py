"""Joins a workspace to a host on the agent thread, and to the trace that records it."""

import sys
from os import PathLike
from time import monotonic

from peteos.debug import Command, Notice
from peteos.events import Event
from peteos.trace import Trace
from workbench.host.bridge import Bridge
from workbench.host.recorder import Recorder
from workbench.host.thread import AgentThread
from workbench.host.watchdog import Watchdog
from workbench.state import Workspace

_STOP_SECONDS = 2.0
_CLOSE_SECONDS = 2.8
# Each Python call that Qt makes waits this long behind a busy thread. The default is 5 ms.
_SWITCH_SECONDS = 0.0002


class Link:
    """Made and used on the GUI thread."""

    def __init__(self, trace_path: str | PathLike[str]) -> None:
        self._bridge = Bridge(self._receive)
        self._recorder = Recorder(trace_path, self._bridge.wake)
        self.workspace = Workspace(Trace(trace_path), self._submit)
        self._recorder.serve(self.workspace)
        self._closed = False
        self._thread = AgentThread(self._send)
        self._watchdog = Watchdog(self._thread, self.workspace)
        self._usual_switch = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)

    def close(self) -> bool:
        """Deny what waits, stop all runs and save the trace, in under 3 s.

        Returns False if user code still holds the agent thread. The caller must then end the process
        with `os._exit`, because an ordinary exit would wait for that thread or abort.
        """
        if self._closed:
            return self._thread.isFinished()
        self._closed = True
        deadline = monotonic() + _CLOSE_SECONDS
        self._watchdog.timer.stop()
        self._bridge.close()
        ended = self._thread.close(_STOP_SECONDS)
        # The reader goes first: only a writer that is alone folds its log into the file.
        self.workspace.trace.close()
        self._recorder.close(max(deadline - monotonic(), 0))
        sys.setswitchinterval(self._usual_switch)
        return ended

    def _submit(self, command: Command) -> None:
        if not self._closed:
            self._thread.submit(command)
            self._watchdog.watch()

    def _send(self, item: Event | Notice) -> None:
        if isinstance(item, Event):
            self._recorder.add(item)
        self._bridge.post(item)

    def _receive(self, batch: list[Event | Notice]) -> None:
        self.workspace.receive(batch)
        if self._closed:  # An answer may have closed the window.
            return
        self._watchdog.watch()
        self._recorder.check()


def open_workspace(trace_path: str | PathLike[str]) -> Link:
    """Start the agent thread, recording to a new or existing trace. Raises TraceError."""
    return Link(trace_path)
