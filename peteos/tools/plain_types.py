"""pydantic's core schema for parameters of the commonest types.

TypeAdapter gives the same, but loading it takes a fifth of a short script's time and a tenth of its memory.
"""

from collections.abc import Iterable
from inspect import Parameter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic_core import CoreSchema, core_schema

_SCALARS: dict[type, Any] = {
    str: core_schema.str_schema,
    int: core_schema.int_schema,
    float: core_schema.float_schema,
    bool: core_schema.bool_schema,
}


class _NotPlainError(Exception):
    pass


def is_scalar(value: Any) -> bool:
    return value is None or type(value) in _SCALARS


def plain_schema(parameters: Iterable[Parameter]) -> CoreSchema | None:
    """Return a schema that gives the arguments as a dict, or None if a type or default needs TypeAdapter."""
    try:
        arguments = core_schema.arguments_schema([_argument(parameter) for parameter in parameters])
    except _NotPlainError:
        return None
    return core_schema.call_schema(arguments, dict)


def _argument(parameter: Parameter) -> core_schema.ArgumentsParameter:
    has_default = parameter.default is not parameter.empty
    if parameter.kind is parameter.VAR_KEYWORD or (has_default and not is_scalar(parameter.default)):
        raise _NotPlainError
    schema = _of(parameter.annotation)
    if has_default:
        schema = core_schema.with_default_schema(schema, default=parameter.default)
    return core_schema.arguments_parameter(parameter.name, schema, mode="keyword_only")


def _of(annotation: Any) -> CoreSchema:
    if type(annotation) is type and annotation in _SCALARS:
        scalar: CoreSchema = _SCALARS[annotation]()
        return scalar
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is list and len(inner) == 1:
        return core_schema.list_schema(_of(inner[0]))
    if origin in (Union, UnionType) and len(inner) == 2 and NoneType in inner:
        return core_schema.nullable_schema(_of(inner[1] if inner[0] is NoneType else inner[0]))
    if origin is Literal and inner and all(type(choice) is str for choice in inner):
        return core_schema.literal_schema(list(inner))
    raise _NotPlainError
