"""Runs a host on its own thread. The only place where data crosses to the GUI thread."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable

import qasync  # type: ignore[import-untyped]
from PySide6.QtCore import Qt, QThread, QTimer, Signal

from peteos.debug import Command, Host, Notice
from peteos.events import Event

_FRAME_MS = 33


class AgentThread(QThread):
    """`receive` gets batches on the GUI thread; `record` gets each event on the thread that made it."""

    _woken = Signal()

    def __init__(
        self, receive: Callable[[list[Event | Notice]], object], record: Callable[[Event], object]
    ) -> None:
        super().__init__()
        self._receive = receive
        self._record = record
        self._inbox: deque[Event | Notice] = deque()
        self._armed = False
        self._ready = threading.Event()
        self._closing = asyncio.Event()
        self._host = Host(self._post)
        self._timer = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._timer.timeout.connect(self._drain)
        self._woken.connect(self._timer.start, Qt.ConnectionType.QueuedConnection)
        self.start()
        self._ready.wait()

    def submit(self, command: Command) -> None:
        self._loop.call_soon_threadsafe(self._host.submit, command)

    def close(self, seconds: float = 2.5) -> bool:
        """Return False if user code still holds the thread; the caller must then end the process."""
        if self.isRunning():
            self._loop.call_soon_threadsafe(self._closing.set)
        return self.wait(int(seconds * 1000))

    def run(self) -> None:
        self._loop = qasync.QEventLoop(self)
        asyncio.set_event_loop(self._loop)
        try:
            with self._loop:
                self._loop.run_until_complete(self._serve())
        finally:
            self._ready.set()

    async def _serve(self) -> None:
        async with self._host:
            self._ready.set()
            await self._closing.wait()

    def _post(self, item: Event | Notice) -> None:
        if isinstance(item, Event):
            self._record(item)
        self._inbox.append(item)
        # One signal a frame, and no timer at all while nothing happens.
        if not self._armed:
            self._armed = True
            self._woken.emit()

    def _drain(self) -> None:
        self._armed = False
        if batch := [self._inbox.popleft() for _ in range(len(self._inbox))]:
            self._receive(batch)
