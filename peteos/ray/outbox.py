"""What an actor has to tell one caller, in order. Any thread sends, and Ray's loop hands it over."""

import asyncio
import threading
from time import perf_counter_ns

from peteos.debug.attach.codec import encode
from peteos.ray.messages import Item
from peteos.ray.parcels import Parcel

Batch = tuple[int, list[Item]]
"""The actor's monotonic clock as the items left, and the items."""

_FLUSH_SECONDS = 0.05


class Outbox:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._items: list[Item] = []
        self._filled = asyncio.Event()
        self._moved = threading.Condition()
        self._sent = self._received = 0
        self.closed = False

    @property
    def is_spent(self) -> bool:
        with self._moved:
            return self.closed and not self._items

    def send(self, message: object, parcel: Parcel | None = None, *, last: bool = False) -> None:
        item = encode(message), parcel
        with self._moved:
            if not self.closed:
                self.closed = last
                self._sent += 1
                self._items.append(item)
                if len(self._items) == 1:
                    self._loop.call_soon_threadsafe(self._filled.set)

    def flush(self) -> None:
        """Wait until what was sent would outlive this process, but not for a caller that is busy."""
        with self._moved:
            sent = self._sent
            self._moved.wait_for(lambda: self.closed or self._received >= sent, _FLUSH_SECONDS)

    async def take(self) -> Batch:
        """Asking for more shows that the last batch has arrived."""
        with self._moved:
            self._received = self._sent - len(self._items)
            self._moved.notify_all()
        while not (self._items or self.is_spent):
            self._filled.clear()
            await self._filled.wait()
        with self._moved:
            items, self._items = self._items, []
        return perf_counter_ns(), items

    def close(self) -> None:
        with self._moved:
            self.closed, self._items = True, []
            self._moved.notify_all()
        self._filled.set()
