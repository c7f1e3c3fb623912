"""What a host of user code does, driven by plain-data commands."""

from peteos.debug.commands import (
    ApprovalNeeded,
    ClassInfo,
    Command,
    CreateInstance,
    Decide,
    Done,
    Failed,
    Imported,
    ImportTarget,
    Invoke,
    ListModels,
    ModelInfo,
    ModelList,
    Notice,
    ObjectGone,
    Problem,
    SchemaInfo,
    Stop,
)
from peteos.debug.example import Example
from peteos.debug.host import Host
from peteos.debug.stacks import Busy, busy_with
from peteos.debug.visible import visible

__all__ = [
    "ApprovalNeeded",
    "Busy",
    "ClassInfo",
    "Command",
    "CreateInstance",
    "Decide",
    "Done",
    "Example",
    "Failed",
    "Host",
    "ImportTarget",
    "Imported",
    "Invoke",
    "ListModels",
    "ModelInfo",
    "ModelList",
    "Notice",
    "ObjectGone",
    "Problem",
    "SchemaInfo",
    "Stop",
    "busy_with",
    "visible",
]
