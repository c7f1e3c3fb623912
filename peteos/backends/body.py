"""Lays out the body of a request. What is sent and what the inspector shows both come from here."""

from collections.abc import Iterable
from typing import Any

from peteos._plain import to_json
from peteos.backends.entry import Backend
from peteos.backends.model import ToolOffer
from peteos.conversation import Message


def request_settings(backend: Backend, model: str, tools: ToolOffer) -> bytes:
    """Return a chat-completions body without its messages."""
    fields: dict[str, Any] = {"model": model, "stream": backend.streaming}
    if backend.streaming:
        fields["stream_options"] = {"include_usage": True}
    if backend.max_tokens and "max_completion_tokens" not in backend.params:
        fields["max_tokens"] = backend.max_tokens
    for name, value in backend.params.items():
        if value is None and name in fields:
            del fields[name]  # Some servers refuse a field even when it is null.
        else:
            fields[name] = value
    settings = to_json(fields)
    return b'%b,"tools":%b}' % (settings[:-1], tools.wire) if tools.specs else settings


def with_messages(settings: bytes, messages: Iterable[Message]) -> bytes:
    opening = b',"messages":[' if len(settings) > 2 else b'"messages":['
    history = b",".join([message.wire for message in messages])
    return b"".join((settings[:-1], opening, history, b"]}"))


def request_body(dialect: str, settings: str, messages: Iterable[Message]) -> bytes:
    """Rebuild, byte for byte, the request that a `ModelRequested` event stands for."""
    if dialect != "openai":
        raise ValueError(f"Requests in the dialect {dialect!r} cannot be rebuilt by this version of peteos.")
    return with_messages(settings.encode().strip() or b"{}", messages)
