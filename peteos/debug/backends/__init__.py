"""Edits and checks the backends, for the window and for `doctor`."""

from peteos.debug.backends.commands import (
    BackendCheck,
    BackendForm,
    BackendSettings,
    CheckBackend,
    ReadBackends,
    RemoveBackend,
    ResolveRoles,
    RoleChoice,
    SaveBackend,
    Saved,
)
from peteos.debug.backends.presets import PRESETS

__all__ = [
    "PRESETS",
    "BackendCheck",
    "BackendForm",
    "BackendSettings",
    "CheckBackend",
    "ReadBackends",
    "RemoveBackend",
    "ResolveRoles",
    "RoleChoice",
    "SaveBackend",
    "Saved",
]
