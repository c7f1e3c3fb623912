"""The JSON schema that allows exactly one call of one offered tool."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from peteos.backends.model import ToolSpec
from peteos.tools.builtin import PRODUCE_ERROR, PRODUCE_OUTPUT


class Ending(NamedTuple):
    key: str
    parameter: str


ENDINGS = {PRODUCE_ERROR: Ending("error", "message"), PRODUCE_OUTPUT: Ending("answer", "answer")}
"""These have keys of their own. Asked to name a tool, a small model that knows the answer repeats a call."""

_HOLD_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems", "items", "additionalProperties")
_KEPT = ("type", "enum", "const", "required", "format")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_COUNTS = ("maxItems", "maxLength", "minItems", "minLength")
_MAX_COUNT = 100
"""A grammar spells a count out, and servers refuse one that grows too long."""
_NULL = {"type": "null"}
_DEFINITIONS = "#/$defs/"


def call_schema(tools: Iterable[ToolSpec]) -> dict[str, Any]:
    """Only what a grammar can hold is kept. Arguments are validated in full before a tool runs."""
    choices: list[dict[str, Any]] = []
    definitions: dict[str, Any] = {}
    for tool in tools:
        own = tool.parameters.get("$defs", {})
        # Numbered, because tools may use one name for different types, and grammars take few characters.
        names = {name: f"type{number}" for number, name in enumerate(own, len(definitions))}
        definitions |= {names[name]: _shape(schema, names) for name, schema in own.items()}
        choices += map(_reply, _forms(tool.name, _shape(tool.parameters, names)))
    return {"anyOf": choices, "$defs": definitions} if definitions else {"anyOf": choices}


def _forms(name: str, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the ways to write a call of one tool.

    A grammar lets nothing be taken back. A model that meant `"tool": null` or `"answer": null` needs that way
    out, or it is forced to call a tool that it does not want, or to make an answer up.
    """
    forms = [{"tool": {"const": name}, "arguments": arguments}]
    if ending := ENDINGS.get(name):
        last = {ending.key: arguments["properties"][ending.parameter]}
        endings = [last] if name == PRODUCE_OUTPUT else [last, {"answer": _NULL, **last}]
        forms += [*endings, *[{"tool": _NULL, **form} for form in endings]]
    return forms


def _reply(form: dict[str, Any]) -> dict[str, Any]:
    # The thought is first, so that the model has read its own conclusion when it chooses.
    fields = {"thought": {"type": "string"}, **form}
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def _shape(schema: Any, names: dict[str, str]) -> Any:
    if isinstance(schema, list):
        return [_shape(item, names) for item in schema]
    if not isinstance(schema, dict):
        return schema
    shape: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "$ref":
            if name := names.get(value.removeprefix(_DEFINITIONS)):
                shape[key] = _DEFINITIONS + name
        elif key == "properties":
            shape[key] = {name: _shape(item, names) for name, item in value.items()}
        elif key in _HOLD_SCHEMAS:
            # Without their patterns and long counts, the choices of a `oneOf` may overlap.
            shape["anyOf" if key == "oneOf" else key] = _shape(value, names)
        elif key in _KEPT or (key in _COUNTS and value <= _MAX_COUNT) or (key in _BOUNDS and _fits(value)):
            shape[key] = value
    if "patternProperties" in schema:
        shape["additionalProperties"] = True
    return shape


def _fits(bound: float) -> bool:
    return abs(bound) < 2**53
