"""Which types can be a run's output schema."""

import dataclasses
import sys
from enum import Enum


def is_schema(kind: type) -> bool:
    if issubclass(kind, Enum):
        return len(kind) > 0
    if issubclass(kind, dict):  # Either module's TypedDict.
        return "__required_keys__" in vars(kind)
    if issubclass(kind, tuple):
        return hasattr(kind, "_fields")
    pydantic = sys.modules.get("pydantic")
    return dataclasses.is_dataclass(kind) or (pydantic is not None and issubclass(kind, pydantic.BaseModel))
