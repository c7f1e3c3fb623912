"""Runs a host on a qasync loop in a thread of its own."""

import asyncio
import builtins
import logging
import threading
from collections.abc import Callable
from typing import Any

import qasync  # type: ignore[import-untyped]
from PySide6.QtCore import QObject, Qt, QThread, QTimerEvent

from peteos.debug import Command, Host, Notice, Stop
from peteos.events import Event

# macOS gives a thread 512 KB, which Python's recursion limit would overrun.
_STACK_BYTES = 16 << 20
_LONG_SECONDS = 1

# PySide's hook for `from __feature__ import` reads modules that another thread is still importing,
# which breaks the lazy attributes of packages such as pydantic.
builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)


def _without_exit(callback: Callable[..., object], *args: object) -> None:
    try:
        callback(*args)
    except (SystemExit, KeyboardInterrupt):
        logging.getLogger("peteos").exception("A callback tried to end the program, and was ignored.")


class _Alarm(asyncio.Handle):
    alarms: "_Alarms"
    id: int

    def cancel(self) -> None:
        super().cancel()
        self.alarms.remove(self)


class _Alarms(QObject):
    """qasync keeps a cancelled timer until its time, so each request would leave one for five minutes."""

    def __init__(self, owner: QObject, ring: Callable[[asyncio.Handle], object]) -> None:
        super().__init__(owner)
        self._ring, self._ident = ring, threading.get_ident()
        self._set: dict[int, _Alarm] = {}

    def add(self, alarm: _Alarm, delay: float) -> _Alarm:
        alarm.alarms, alarm.id = self, self.startTimer(int(delay * 1000), Qt.TimerType.PreciseTimer)
        self._set[alarm.id] = alarm
        return alarm

    def remove(self, alarm: _Alarm) -> None:
        # Only its own thread may end a timer. One that another cancels runs out, and does nothing.
        if self._set.get(alarm.id) is alarm and threading.get_ident() == self._ident:
            self.killTimer(alarm.id)
            del self._set[alarm.id]

    def timerEvent(self, event: QTimerEvent) -> None:
        self.remove(alarm := self._set[event.timerId()])
        self._ring(alarm)

    def clear(self) -> None:
        for alarm in list(self._set.values()):
            self.remove(alarm)


class _Loop(qasync.QEventLoop):  # type: ignore[misc]
    """PySide would end the process if a callback, such as `call_later(1, sys.exit)`, raised SystemExit."""

    def __init__(self, thread: QThread) -> None:
        super().__init__(thread)
        self.alarms = _Alarms(self._timer, self._add_callback)

    def call_later(self, delay: float, callback: Callable[..., object], *args: object, **options: Any) -> Any:
        if delay >= _LONG_SECONDS:
            return self.alarms.add(_Alarm(_without_exit, (callback, *args), self, **options), delay)
        return super().call_later(delay, _without_exit, callback, *args, **options)


class AgentThread(QThread):
    """`send` gets all that the host sends, on the thread that made it."""

    def __init__(self, send: Callable[[Event | Notice], object]) -> None:
        super().__init__()
        self.ident = 0
        self._host = Host(send)
        self._ready = threading.Event()
        self._closing = asyncio.Event()
        self._open = False
        self.setObjectName("agents")
        self.setStackSize(_STACK_BYTES)
        self.start()
        self._ready.wait()
        if not self._open:
            self.wait()
            raise RuntimeError("The agent thread could not start. The error is printed above.")

    def call(self, function: Callable[[], object]) -> None:
        """Run a function on the loop, as soon as user code lets go of it."""
        if self._open:
            self._loop.call_soon_threadsafe(function)

    def submit(self, command: Command) -> None:
        self.call(lambda: self._host.submit(command))

    def close(self, seconds: float) -> bool:
        """Stop all runs. Return False if user code still holds the thread after that long."""
        self.submit(Stop())
        self.call(self._closing.set)
        self._open = False
        return self.wait(int(seconds * 1000))

    def run(self) -> None:
        try:
            self.ident = threading.get_ident()
            self._loop = _Loop(self)
            asyncio.set_event_loop(self._loop)
            with self._loop:
                self._loop.run_until_complete(self._serve())
            # qasync leaves cancelled timers running, and only this thread may end them.
            self._loop.alarms.clear()
            self._loop._timer.deleteLater()
        finally:
            self._ready.set()

    async def _serve(self) -> None:
        async with self._host:
            self._open = True
            self._ready.set()
            await self._closing.wait()
        left = asyncio.all_tasks() - {asyncio.current_task()}  # Those that user code started.
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)
