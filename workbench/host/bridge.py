"""The one place where data crosses to the GUI thread."""

from collections import deque
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from peteos.debug import Notice
from peteos.events import Event

_FRAME_MS = 33
_FRAME_ITEMS = 1000


class Bridge(QObject):
    """Any thread may `post`. The GUI thread gets a batch a frame, and no timer runs while nothing comes."""

    _woken = Signal()

    def __init__(self, receive: Callable[[list[Event | Notice]], object]) -> None:
        super().__init__()
        self._receive = receive
        self._inbox: deque[Event | Notice] = deque()
        self._armed = False
        self._closed = False
        self._timer = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._timer.timeout.connect(self._drain)
        self._woken.connect(self._wait, Qt.ConnectionType.QueuedConnection)

    def post(self, item: Event | Notice) -> None:
        if not self._closed:
            self._inbox.append(item)
            self.wake()

    def wake(self) -> None:
        """Ask for a batch, even an empty one."""
        if not self._armed and not self._closed:
            self._armed = True
            self._woken.emit()

    def close(self) -> None:
        self._closed = True
        self._timer.stop()

    def _wait(self) -> None:
        # A flood comes in small batches with no pause, so that input and painting get in between.
        self._timer.start(0 if len(self._inbox) >= _FRAME_ITEMS else _FRAME_MS)

    def _drain(self) -> None:
        if self._closed:
            return
        self._armed = False
        batch = [self._inbox.popleft() for _ in range(min(len(self._inbox), _FRAME_ITEMS))]
        if self._inbox:
            self.wake()
        self._receive(batch)
