"""Writes a thread as plain turns that alternate, which chat templates take without knowing of tools.

Traces rebuild their requests with this code, so a change to the layout needs a new dialect name.
"""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from msgspec import DecodeError, Raw
from msgspec.json import decode

from peteos._plain import to_json
from peteos.backends.constrained_schema import ENDINGS
from peteos.conversation import Message, ToolCall

_GAP = rb"\n\n"
_NAMELESS = rb"Result:\n"


class _Written(NamedTuple):
    """A message's share of a turn. Texts are escaped for JSON, so they need only be joined."""

    text: bytes
    images: tuple[bytes, ...]
    headings: dict[str, bytes]
    """What opens the result of each of its calls, by id."""


def escaped(text: str) -> bytes:
    return to_json(text)[1:-1]


def plain_turns(guide: bytes, messages: Iterable[Message]) -> list[bytes]:
    """Return each turn as JSON. `guide` is escaped text, which ends the system message."""
    shares: list[tuple[bytes, bytes, tuple[bytes, ...]]] = []
    headings: dict[str, bytes] = {}
    system = b""
    for index, message in enumerate(messages):
        text, images, own = _written(message)
        if index == 0 and message.role == "system":
            system = text
        elif message.role == "assistant":
            headings |= own
            shares.append((b"assistant", text, images))
        elif message.role == "tool":
            shares.append((b"user", headings.get(message.tool_call_id, _NAMELESS) + text, images))
        else:
            shares.append((b"user", text, images))
    if system or guide:
        shares[:0] = [(b"system", system, ()), (b"system", guide, ())]
    return [_turn(role, list(group)) for role, group in groupby(shares, lambda share: share[0])]


def _turn(role: bytes, shares: list[tuple[bytes, bytes, tuple[bytes, ...]]]) -> bytes:
    text = _GAP.join([share[1] for share in shares if share[1]])
    if images := [image for share in shares for image in share[2]]:
        parts = b",".join([b'{"type":"text","text":"%b"}' % text, *images])
        return b'{"role":"%b","content":[%b]}' % (role, parts)
    return b'{"role":"%b","content":"%b"}' % (role, text)


def _written(message: Message) -> _Written:
    kept = vars(message)  # Beside `Message.wire`, so that it is made once and goes when the message does.
    written: _Written | None = kept.get(__name__)
    if written is None:
        calls = message.tool_calls
        lines = [_spelled(call, "" if index else message.text) for index, call in enumerate(calls)]
        written = kept[__name__] = _Written(
            escaped("\n".join(lines) or message.text),
            tuple(to_json(part.as_dict()) for part in message.content_parts if part.type != "text"),
            {call.id: escaped(f"Result of {call.name}:\n") for call in calls},
        )
    return written


def _spelled(call: ToolCall, thought: str) -> str:
    rest = f'"tool": "{call.name}", "arguments": {call.arguments or "{}"}'
    if ending := ENDINGS.get(call.name):
        with suppress(KeyError, DecodeError):  # Another model may have called it wrongly.
            value = decode(call.arguments, type=dict[str, Raw])[ending.parameter]
            rest = f'"{ending.key}": {bytes(value).decode()}'
    return f'{{"thought": {to_json(thought).decode()}, {rest}}}'
