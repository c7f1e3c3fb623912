"""Takes commands, and sends events and notices through one callable."""

import asyncio
import importlib
import pkgutil
import traceback
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from peteos.debug import areas
from peteos.debug.commands import Command, Done, Failed, Notice, Problem
from peteos.events import Event, observe

C = TypeVar("C", bound=Command)


class Host:
    """Lives on one loop. `send` is called from any thread that runs an agent."""

    def __init__(self, send: Callable[[Event | Notice], object]) -> None:
        self.send = send
        self.cleanup = AsyncExitStack()
        self._handlers: dict[type[Command], Callable[[Any], Awaitable[object]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> "Host":
        self.cleanup.enter_context(observe(self.send, everywhere=True))
        for area in pkgutil.iter_modules(areas.__path__, f"{areas.__name__}."):
            importlib.import_module(area.name).install(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        # A task cancelled before its first step would never answer.
        await asyncio.sleep(0)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.cleanup.aclose()

    def handle(self, kind: type[C], handler: Callable[[C], Awaitable[object]]) -> None:
        self._handlers[kind] = handler

    def submit(self, command: Command) -> None:
        task = asyncio.create_task(self._answer(command))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, command: Command) -> None:
        handler = self._handlers.get(type(command))
        if handler is None:
            self.send(Failed(command.id, Problem(f"This host has no handler for {type(command).__name__}.")))
            return
        try:
            value = await handler(command)
        except BaseException as error:  # User code may call sys.exit(), which would end the loop.
            self.send(Failed(command.id, Problem(f"{type(error).__name__}: {error}", traceback.format_exc())))
        else:
            self.send(Done(command.id, value))
