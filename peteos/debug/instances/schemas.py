"""Which types can be a run's output schema."""

import dataclasses
from enum import Enum

from peteos.repl.shapes import is_model


def is_schema(kind: type) -> bool:
    if issubclass(kind, Enum):
        return len(kind) > 0
    if issubclass(kind, dict):  # Either module's TypedDict.
        return "__required_keys__" in vars(kind)
    if issubclass(kind, tuple):
        return hasattr(kind, "_fields")
    return dataclasses.is_dataclass(kind) or is_model(kind)
