"""The Ray actor around one object.

The object has a thread and a loop of its own, so that a sync tool does not keep events from leaving.
No method raises: Ray would log the exception, and keep it in its tables.
"""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from contextvars import Context
from functools import partial
from inspect import isawaitable
from typing import Any
from weakref import WeakValueDictionary

from peteos.conversation import Message, Thread
from peteos.debug.attach.codec import decode, encode, protocol
from peteos.engine import Runner
from peteos.engine.execution import execute, start_checks
from peteos.events import ApprovalDecided, Event, MessageAdded, ToolCalled
from peteos.events.observers import Observer, observers
from peteos.objects.agent import agent_of
from peteos.ray import messages as m
from peteos.ray.deadlocks import Deadlocks
from peteos.ray.outbox import Batch
from peteos.ray.parcels import Parcel, load_ray, pack, pack_error, unpack
from peteos.ray.roles import register, role_for_run
from peteos.ray.visit import Visit, current_visit
from peteos.tools.builtin import ENDING_TOOLS

LIFELINE_SECONDS = 1.0
_REMEMBERED = 4096
"""How many observers, and how many calls that were stopped before they arrived."""


def id_for(actor_id: str) -> str:
    return f"ray-{actor_id}"


class Actor:
    def __init__(self, their_protocol: str, making: Parcel, own_backends: bool) -> None:
        self._fits, self._own_backends = their_protocol == protocol(), own_backends
        self._object: Any = None
        self._failure: BaseException | None = None
        self._visits: dict[str, Visit] = {}
        self._lifelines: dict[str, object] = {}
        self._watching: dict[object, asyncio.Task[None]] = {}
        self._stopped: OrderedDict[str, None] = OrderedDict()
        self._observers: OrderedDict[str, Observer] = OrderedDict()
        """One for each of the callers', so that a thread knows which messages each has had."""
        self._runs: WeakValueDictionary[str, Runner] = WeakValueDictionary()
        self._loop = asyncio.new_event_loop()
        self._deadlocks = Deadlocks(self._loop)
        id = id_for(load_ray().get_runtime_context().get_actor_id())
        self._loop.call_soon(self._make, making, id, context=Context())
        threading.Thread(target=self._run_loop, name="peteos object", daemon=True).start()

    async def pull(self, call: str, opening: m.Item | None = None, lifeline: Any = None) -> Batch | str:
        """Wait for the next messages of a call, which `opening` starts. A text tells of a fault."""
        if not self._fits:
            return "has another version of peteos. Install the same one on every machine"
        if opening and call not in self._stopped:
            visit = self._visits[call] = Visit(decode(opening[0]))
            lifeline = self._lifelines[call] = lifeline[0]
            if lifeline not in self._watching:
                self._watching[lifeline] = asyncio.create_task(self._watch_caller(lifeline))
            self._loop.call_soon_threadsafe(self._start, visit, opening[1], context=Context())
        if call not in self._visits:
            return "was restarted"
        visit = self._visits[call]
        batch = await visit.outbox.take()
        if visit.outbox.is_spent:
            self._end(call)
        return batch

    async def push(self, call: str, item: m.Item) -> bytes:
        """Take a message from the caller, and return the reply if it has one."""
        message, reply = decode(item[0]), None
        visit = self._visits.get(call)
        if visit is None:
            if isinstance(message, m.Stop):  # Ray does not keep an async actor's calls in order.
                _remember(self._stopped, call, None)
        elif not isinstance(message, m.Stop):
            reply = await self._on_its_loop(self._take(visit, message, item[1]))
        elif message.listening:
            self._loop.call_soon_threadsafe(_cancel, visit)
        else:
            self._abandon(call)
        return encode(reply)

    async def _watch_caller(self, lifeline: Any) -> None:
        """Ray lets an actor's task go on when its caller dies, but not the values that the caller put."""
        with suppress(load_ray().exceptions.RayError):
            while lifeline in self._lifelines.values():
                await lifeline
                await asyncio.sleep(LIFELINE_SECONDS)
        del self._watching[lifeline]
        for call in [call for call, its in self._lifelines.items() if its == lifeline]:
            self._abandon(call)

    def _abandon(self, call: str) -> None:
        self._loop.call_soon_threadsafe(_cancel, self._visits[call])
        self._end(call)

    def _end(self, call: str) -> None:
        if visit := self._visits.pop(call, None):
            del self._lifelines[call]
            visit.close()

    def _on_its_loop(self, work: Coroutine[Any, Any, object]) -> asyncio.Future[object]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    # The rest runs on the object's thread.

    def _run_loop(self) -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # asyncio lets these out of a user's task.
                self._loop.run_forever()

    def _make(self, making: Parcel, id: str) -> None:
        try:
            overrides, cls, args, kwargs = unpack(making, "The class or an argument")
            register(overrides)
            self._object = cls(*args, **kwargs)
            agent_of(self._object).id = id
        except BaseException as error:
            self._failure = error

    def _start(self, visit: Visit, job: Any) -> None:
        visit.task = self._loop.create_task(self._serve(visit, job))

    async def _take(self, visit: Visit, message: Any, parcel: Parcel | None) -> object:
        if isinstance(message, m.Probe):
            return await self._deadlocks.search(list(visit.tops), message)
        return visit.take(message, parcel)

    async def _serve(self, visit: Visit, job: Parcel) -> None:
        try:
            overrides, function, args = unpack(job, "What the caller sent")
            if self._failure:
                raise self._failure
            register(overrides)
            with ExitStack() as block:
                visit.install(block, self._own_backends)
                block.enter_context(start_checks.install(partial(self._note, visit)))
                for token in visit.opening.observers:
                    observer = self._observers.get(token) or Observer(partial(self._hear, token))
                    _remember(self._observers, token, observer)
                    block.enter_context(observers.install(observer))
                result = function(self._object, *args)
                result = await result if isawaitable(result) else result
            visit.end(pack(result, "The result"), failed=False)
        except BaseException as error:
            visit.end(pack_error(error), failed=True)

    def _note(self, visit: Visit, run: Runner) -> None:
        if run.parent is None:
            visit.adopt(run)
        self._runs[run.id], run.notes[Visit] = run, visit
        self._deadlocks.note(run)

    def _hear(self, token: str, event: Event) -> None:
        run = self._runs.get(event.run)  # A plain thread that queues a message has no context.
        visit: Visit = run.notes[Visit] if run else current_visit.get()
        if isinstance(event, MessageAdded) and event.origin == "earlier":
            visit.outbox.send(m.Earlier(token, event))
        elif token == visit.opening.observers[0]:
            visit.outbox.send(event)
            if run and not run.agent.is_remote and _comes_before_user_code(event):
                visit.outbox.flush()


def _comes_before_user_code(event: Event) -> bool:
    """If that kills the process, the trace must show how far it had come."""
    if isinstance(event, ToolCalled):
        return event.name not in ENDING_TOOLS
    return isinstance(event, ApprovalDecided) and event.allowed


def _cancel(visit: Visit) -> None:
    """Only once, so that the run may clean up."""
    if visit.task and not visit.stopped:
        visit.stopped = True
        visit.task.cancel()


def _remember(latest: OrderedDict[str, Any], key: str, value: object) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > _REMEMBERED:
        latest.popitem(last=False)


_side_threads: dict[str, Thread] = {}
"""By the calling run that each lasts for."""


async def run_agent(
    owner: Any,
    prompt: Message,
    schema: Any,
    thread_id: str | None,
    role_changes: dict[str, Any],
    lock_timeout: float | None,
    side_thread: str,
    ended: list[str],
) -> Any:
    """What an actor is given to do for `invoke` and `invoke_agent`."""
    for key in ended:
        _side_threads.pop(key, None)
    agent = agent_of(owner)
    role = role_for_run(agent, role_changes) if role_changes else None
    run = Runner(agent, schema, thread_id=thread_id, role=role)
    run.id = current_visit.get().opening.run
    thread = _side_threads.setdefault(side_thread, Thread()) if side_thread else None
    return await execute(run, prompt, thread=thread, lock_timeout=lock_timeout)
