"""The approver: turns each request, from any thread, into a notice, and waits for the `Decide`."""

from __future__ import annotations

import asyncio
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from peteos._plain import to_json
from peteos.debug.commands import ApprovalNeeded, Decide
from peteos.debug.stacks import CommandError
from peteos.debug.visible import visible
from peteos.engine import ApprovalRequest, Decision
from peteos.events import RunFinished
from peteos.objects import object_id

if TYPE_CHECKING:
    from peteos.debug.host import Host

_STOPPED = "The run was stopped."
_CLOSED = "The debugger was closed."


class Approvals:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._waiting: dict[str, tuple[ApprovalRequest, Future[Decision]]] = {}
        self._granted: dict[str, set[tuple[str, str]]] = {}
        """The objects and tools that each top-level run may use unasked."""
        self._closed = False
        host.handle(Decide, self.decide)
        host.listen(RunFinished, lambda event: self._granted.pop(event.run, None))

    async def ask(self, request: ApprovalRequest) -> Decision:
        answer: Future[Decision] = Future()
        # Listed before the checks, so that a Stop on another thread cannot fall between them.
        self._waiting[request.id] = request, answer
        try:
            if self._closed or self._host.runs.was_stopped(request.run):
                return request.deny(_CLOSED if self._closed else _STOPPED)
            if _grant(request) in self._granted.get(request.root_run, ()):
                return request.allow()
            self._host.send(_notice(request))
            return await asyncio.wrap_future(answer)
        finally:
            del self._waiting[request.id]

    def decide(self, command: Decide) -> None:
        waiting = self._waiting.get(command.call)
        if waiting is None or waiting[1].done():
            raise CommandError("That call is no longer waiting for approval.")
        request, answer = waiting
        if command.verdict not in ("allow", "allow_for_run"):
            _settle(answer, request.deny(command.reason))
            return
        decision = request.allow(None if command.arguments is None else _read(request, command.arguments))
        if command.verdict == "allow_for_run" and self._host.runs.is_going(request.root_run):
            self._granted.setdefault(request.root_run, set()).add(_grant(request))
        _settle(answer, decision)

    def deny_stopped(self) -> None:
        for request, answer in self._waiting.copy().values():
            if self._host.runs.was_stopped(request.run):
                _settle(answer, request.deny(_STOPPED))

    def close(self) -> None:
        """Deny all that waits, and all that runs on other threads may still ask."""
        self._closed = True
        for request, answer in self._waiting.copy().values():
            _settle(answer, request.deny(_CLOSED))


def _settle(answer: Future[Decision], decision: Decision) -> None:
    with suppress(InvalidStateError):  # Its run was cancelled meanwhile.
        answer.set_result(decision)


def _grant(request: ApprovalRequest) -> tuple[str, str]:
    return object_id(request.chain[-1]), request.tool_name


def _read(request: ApprovalRequest, text: str) -> dict[str, Any]:
    try:
        arguments: dict[str, Any] = msgspec.json.decode(text)
        request.check(arguments)
    except Exception as error:  # A user's validator may raise anything.
        raise CommandError(f"These arguments cannot be used. {error}") from None
    return arguments


def _notice(request: ApprovalRequest) -> ApprovalNeeded:
    return ApprovalNeeded(
        call=request.id,
        run=request.run,
        chain=tuple(map(object_id, request.chain)),
        tool=request.tool_name,
        description=visible(request.description),
        arguments=visible(to_json(request.arguments).decode()),
        schema=to_json(request.schema).decode(),
    )
