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
    Problem,
    SchemaInfo,
    Stop,
)
from peteos.debug.host import Host

__all__ = [
    "ApprovalNeeded",
    "ClassInfo",
    "Command",
    "CreateInstance",
    "Decide",
    "Done",
    "Failed",
    "Host",
    "ImportTarget",
    "Imported",
    "Invoke",
    "ListModels",
    "ModelInfo",
    "ModelList",
    "Notice",
    "Problem",
    "SchemaInfo",
    "Stop",
]
