"""Lays out the body of a request. What is sent and what the inspector shows both come from here."""

from collections.abc import Iterable
from typing import Any

from peteos._plain import to_json
from peteos.backends.constrained import guide, response_format
from peteos.backends.constrained_history import escaped, plain_turns
from peteos.backends.entry import Backend
from peteos.backends.model import ToolOffer
from peteos.conversation import Message

CONSTRAINED = "constrained"
LOCAL_MAX_TOKENS = 2048
"""Left alone, a small model may ramble until its context is full."""

# Constrained settings end with the text that joins the system message. Inside a JSON string, these
# quotes would be escaped, so the last match is the field itself.
_GUIDE = b',"tool_guide":"'


def dialect_of(backend: Backend) -> str:
    return CONSTRAINED if backend.is_constrained else "openai"


def request_settings(backend: Backend, model: str, tools: ToolOffer) -> bytes:
    """Return a chat-completions body without its messages."""
    fields: dict[str, Any] = {"model": model, "stream": backend.streaming}
    if backend.streaming:
        fields["stream_options"] = {"include_usage": True}
    max_tokens = backend.max_tokens or (LOCAL_MAX_TOKENS if backend.is_local else None)
    if max_tokens and "max_completion_tokens" not in backend.params:
        fields["max_tokens"] = max_tokens
    for name, value in backend.params.items():
        if value is None and name in fields:
            del fields[name]  # Some servers refuse a field even when it is null.
        else:
            fields[name] = value
    if backend.is_constrained:
        if tools.specs:
            fields["response_format"] = response_format(tools)
        return b'%b%b%b"}' % (to_json(fields)[:-1], _GUIDE, escaped(guide(tools)) if tools.specs else b"")
    settings = to_json(fields)
    return b'%b,"tools":%b}' % (settings[:-1], tools.wire) if tools.specs else settings


def with_messages(settings: bytes, messages: Iterable[Message], dialect: str = "openai") -> bytes:
    if dialect == CONSTRAINED:
        fields, _, tool_guide = settings.rpartition(_GUIDE)
        return b'%b,"messages":[%b]}' % (fields, b",".join(plain_turns(tool_guide[:-2], messages)))
    opening = b',"messages":[' if len(settings) > 2 else b'"messages":['
    # One join, so that a long history is copied once.
    parts = [message.wire for message in messages] or [b""]
    parts[0] = settings[:-1] + opening + parts[0]
    parts[-1] += b"]}"
    return b",".join(parts)


def readable_by(source: str, messages: Iterable[Message]) -> list[Message]:
    """Leave out the reasoning and signatures of other models, which a provider would refuse."""
    return [m.portable if m.source and m.source != source else m for m in messages]


def request_body(dialect: str, settings: str, messages: Iterable[Message], source: str = "") -> bytes:
    """Rebuild, byte for byte, the request that a `ModelRequested` event stands for.

    `source` is the event's `backend/model`. Without it, every message keeps its provider fields.
    """
    if dialect not in ("openai", CONSTRAINED):
        raise ValueError(f"Requests in the dialect {dialect!r} cannot be rebuilt by this version of peteos.")
    if source:
        messages = readable_by(source, messages)
    return with_messages(settings.encode().strip() or b"{}", messages, dialect)
