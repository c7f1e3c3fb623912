"""Gives Gemini the tools' own JSON schemas.

litellm would fit them into Gemini's older format, where a tuple's items, `Any` and a recursive type all
become bare objects, so that the model could never write valid arguments.
"""

from typing import Any

import msgspec

from peteos._plain import to_json


class _Original(msgspec.Struct):
    tools: list[dict[str, Any]] = []


def declare(body: bytes, original: bytes) -> bytes:
    """Return a generateContent request with the schemas of the chat-completions request it was made from."""
    tools = msgspec.json.decode(original, type=_Original).tools
    request = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    declared = msgspec.json.decode(request.get("tools", b"[]"))
    functions = [function for tool in declared for function in tool.get("function_declarations", ())]
    # By place, since litellm may have had to change a name.
    for function, tool in zip(functions, tools, strict=False):
        function.pop("parameters", None)
        function["parametersJsonSchema"] = tool["function"]["parameters"]
    return to_json({**request, "tools": declared}) if functions else body
