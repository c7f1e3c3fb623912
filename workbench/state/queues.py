"""The runs under way, sub-agents' too, and the messages that wait in each. It is all learnt from events."""

from dataclasses import dataclass, field

from peteos import events as ev

_RELEVANT = {
    ev.RunStarted,
    ev.RunFinished,
    ev.MessageQueued,
    ev.MessageDrained,
    ev.MessageWithdrawn,
    ev.QueueReordered,
}


@dataclass(slots=True)
class Queue:
    object: str
    prompt: str
    waiting: dict[str, ev.MessageQueued] = field(default_factory=dict)
    """By message id, in the order that the model will read them."""


class Queues:
    def __init__(self) -> None:
        self.runs: dict[str, Queue] = {}

    def take(self, events: list[ev.Event]) -> bool:
        """Return whether anything changed."""
        changes = [self._take(event) for event in events if type(event) in _RELEVANT]
        return any(changes)

    def _take(self, event: ev.Event) -> bool:
        if isinstance(event, ev.RunStarted):
            self.runs[event.run] = Queue(event.object, event.prompt[:200])
            return True
        if (queue := self.runs.get(event.run)) is None:
            return False
        waiting = queue.waiting
        match event:
            case ev.RunFinished():
                del self.runs[event.run]
            case ev.MessageQueued() if event.replaces in waiting:
                now = (event if id == event.replaces else each for id, each in waiting.items())
                queue.waiting = {each.message.id: each for each in now}
            case ev.MessageQueued():
                waiting[event.message.id] = event
            case ev.MessageDrained() | ev.MessageWithdrawn():
                waiting.pop(event.message_id, None)
            case ev.QueueReordered():
                queue.waiting = {id: waiting[id] for id in (*event.message_ids, *waiting) if id in waiting}
            case _:
                return False
        return True
