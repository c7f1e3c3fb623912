"""Tool calls by constrained decoding: the server may write only one JSON call, which is then read back."""

import json
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from peteos._plain import to_json
from peteos.backends.constrained_schema import call_schema
from peteos.backends.faults import Fault
from peteos.backends.model import Listener, Reply, ToolOffer, ToolSpec
from peteos.conversation import ToolCall
from peteos.tools.arguments import unfenced
from peteos.tools.builtin import PRODUCE_ERROR, PRODUCE_OUTPUT

_RULES = f"""\
Each of your replies is one tool call, as JSON: {{"name": "<tool>", "arguments": {{...}}}}
The next message gives you its result. Work one step at a time, and never guess what a tool can tell you.
When every part of the task is done, call {PRODUCE_OUTPUT}. If it cannot be done, call {PRODUCE_ERROR}."""


class _Call(Struct):
    name: str
    arguments: Raw = Raw(b"{}")


def guide(tools: ToolOffer) -> str:
    """Describe the tools for the prompt: a server enforces the schema, but does not show it to the model."""
    return "\n\n".join(["You have these tools.", *map(_described, tools.specs), _RULES])


def _described(tool: ToolSpec) -> str:
    schema = dict(tool.parameters)
    if schema.get("additionalProperties") is False:
        del schema["additionalProperties"]
    heading = f"{tool.name}: {tool.description}" if tool.description else tool.name
    return f"{heading}\nArguments: {json.dumps(schema, ensure_ascii=False)}"


def response_format(tools: ToolOffer) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": "tool_call", "schema": call_schema(tools.specs)}}


class ReasoningOnly:
    """A listener that is not told of the reply's text, which is a call and not an answer."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def text(self, text: str, reasoning: bool = False) -> None:
        if reasoning:
            self._listener.text(text, True)

    def retried(self, attempt: int, delay: float, reason: str) -> None:
        self._listener.retried(attempt, delay, reason)


def as_call(reply: Reply) -> Reply:
    """Turn the reply's text into the call that it spells. Raises Fault."""
    message, text = reply.message, reply.message.text
    calls = message.tool_calls  # Some servers recognise the call themselves.
    if text.strip() and not calls and not reply.truncated:
        try:
            call = msgspec.json.decode(unfenced(text), type=_Call)
        except (msgspec.DecodeError, RecursionError):
            raise Fault(
                "The reply is not a tool call, so the server does not enforce the JSON schema in "
                f'`response_format`. Set tool_calling: "native". The reply was: {text}'
            ) from None
        calls = (ToolCall("", call.name, to_json(call.arguments).decode()),)
    return replace(reply, message=replace(message, content_parts=(), tool_calls=calls))
