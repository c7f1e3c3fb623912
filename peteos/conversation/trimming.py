"""Makes a request fit a model's context without changing its thread."""

from peteos._plain import shorten
from peteos.conversation.message import Message
from peteos.conversation.thread import Thread

_KEPT = 200  # Characters that even the most shortened result keeps.
_MARKER = 60  # About the length of the note that says what was left out.
_OVERHEAD = 20  # For each message.
_MEDIA = 4000  # An image costs about a thousand tokens, whatever its bytes.


def weight(message: Message) -> int:
    """Roughly how much context a message takes, in characters."""
    content = sum(len(part.text) if part.type == "text" else _MEDIA for part in message.content_parts)
    return _OVERHEAD + content + sum(len(call.arguments) for call in message.tool_calls)


def _spare(message: Message, prompts: set[str]) -> int:
    """How much a message can lose: most of a result's text, or the media that a tool gave."""
    if message.role == "tool":
        return max(0, len(message.text) - _KEPT - _MARKER)
    if message.id in prompts:
        return 0
    return (_MEDIA - _MARKER) * sum(part.type != "text" for part in message.content_parts)


def without_media(message: Message, why: str) -> Message:
    lines = [
        part.text if part.type == "text" else f"{part.summary} was left out {why}."
        for part in message.content_parts
    ]
    return Message.from_text(message.role, "\n".join(lines))


def earlier_media(thread: Thread) -> list[list[Message]]:
    """Return the messages with media from before the latest prompt: first those that no reply followed."""
    earlier = thread.messages[: thread.prompts[-1] if thread.prompts else 0]
    read = max(
        (index for index, message in enumerate(thread.messages) if message.role == "assistant"), default=0
    )
    return [
        [message for message in group if any(part.type != "text" for part in message.content_parts)]
        for group in (earlier[read:], earlier[:read])
    ]


class Trimmer:
    """Keeps the shortened results that it made, so that each is serialised and recorded once."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._shortened: dict[str, tuple[int, Message]] = {}

    def trim(self, thread: Thread, *, forget: bool) -> list[Message]:
        """Return the thread's messages, as near to the budget as the rules allow."""
        prompts = {thread.messages[index].id for index in thread.prompts if index < len(thread.messages)}
        messages = thread.messages[self._first_kept(thread, prompts) if forget else 0 :]
        excess = sum(map(weight, messages)) - self.budget
        for index, message in enumerate(messages):
            if excess <= 0:
                break
            if spare := _spare(message, prompts):
                cut = min(spare, excess) if message.role == "tool" else spare
                messages[index] = self._shorten(message, _KEPT + spare - cut)
                excess -= cut
        return messages

    def _first_kept(self, thread: Thread, prompts: set[str]) -> int:
        least = [weight(message) - _spare(message, prompts) for message in thread.messages]
        total, start = sum(least), 0
        for prompt in thread.prompts:
            if total <= self.budget:
                break
            total -= sum(least[start:prompt])
            start = prompt
        return start

    def _shorten(self, result: Message, limit: int) -> Message:
        known = self._shortened.get(result.id)
        if known is None or known[0] != limit:
            if result.role == "tool":
                known = limit, Message.from_text("tool", shorten(result.text, limit), result.tool_call_id)
            else:
                known = limit, without_media(result, "to fit the context")
            self._shortened[result.id] = known
        return known[1]
