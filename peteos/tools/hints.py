"""Works out what annotations mean: those kept as text, those that name local types, and type variables."""

import inspect
import re
from collections.abc import Callable, Iterator
from inspect import Parameter
from types import GenericAlias, SimpleNamespace, UnionType
from typing import Any, ForwardRef, TypeVar, get_args, get_origin, get_type_hints

_TYPES = (type, GenericAlias, UnionType)


def is_type(value: Any) -> bool:
    kind = type(value)  # Not isinstance, which would wake a lazy proxy.
    return issubclass(kind, _TYPES) or kind.__module__ in ("typing", "typing_extensions")


def local_names(qualname: str, annotations: str = "") -> dict[str, Any]:
    """Return the types, and the variables that `annotations` mention, of the functions around a definition.

    Only those functions that are still running can be read.
    """
    if ".<locals>." not in qualname:
        return {}
    mentioned = set(re.findall(r"\w+", annotations))
    names: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame:
        if qualname.startswith(f"{frame.f_code.co_qualname}.<locals>."):
            found = {k: v for k, v in frame.f_locals.items() if k in mentioned or is_type(v)}
            names = found | names
        frame = frame.f_back
    return names


def names_around(annotation: Any) -> dict[str, Any]:
    """Return the local types that the fields of the classes in an annotation may name."""
    names = local_names(annotation.__qualname__) if isinstance(annotation, type) else {}
    for argument in get_args(annotation):
        names |= names_around(argument)
    return names


def class_names(cls: type) -> dict[str, Any]:
    """Return a class's types and constants. Its methods and fields must not hide `list` or `date`."""
    names: dict[str, Any] = {}
    for base in reversed(cls.__mro__[:-1]):
        names |= {k: v for k, v in vars(base).items() if k.isupper() or is_type(v)}
    return names | _type_parameters(cls)


def _type_parameters(generic: Any) -> dict[str, Any]:
    return {parameter.__name__: parameter for parameter in getattr(generic, "__type_params__", ())}


def type_arguments(cls: type, base: type) -> dict[Any, Any]:
    """Return what `cls` makes of the type variables of a generic base."""
    bound: dict[Any, Any] = {}
    while cls is not base:
        cls, given = next((origin, given) for origin, given in _parents(cls) if base in origin.__mro__)
        pairs = zip(getattr(cls, "__parameters__", ()), given, strict=False)
        bound = {
            variable: substitute(value, bound)
            for variable, value in pairs
            if isinstance(variable, TypeVar) and not isinstance(value, ForwardRef)
        }
    return bound


def _parents(cls: type) -> Iterator[tuple[type, tuple[Any, ...]]]:
    given = {get_origin(base): get_args(base) for base in vars(cls).get("__orig_bases__", ())}
    return ((parent, given.get(parent, ())) for parent in cls.__bases__)


def substitute(annotation: Any, bound: dict[Any, Any]) -> Any:
    if isinstance(annotation, TypeVar):
        return bound.get(annotation, annotation)
    variables = getattr(annotation, "__parameters__", ()) if get_origin(annotation) else ()
    if any(variable in bound for variable in variables):
        return annotation[tuple(bound.get(variable, variable) for variable in variables)]
    return annotation


def resolve(parameter: Parameter, function: Callable[..., Any], names: dict[str, Any]) -> Any:
    """Evaluate one annotation, so that those of `runner` and the result need never exist."""
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    inner = inspect.unwrap(function)
    try:
        scope = names | _type_parameters(inner)
        hints = get_type_hints(holder, getattr(inner, "__globals__", {}), scope, include_extras=True)
    except Exception as error:
        raise TypeError(
            f"the type of parameter {parameter.name!r} cannot be found ({error}). "
            "Define or import it before the class, outside `if TYPE_CHECKING`"
        ) from error
    return hints[parameter.name]
