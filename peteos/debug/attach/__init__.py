"""A host in a child process, beside a program that runs there unchanged."""

from peteos.debug.attach.child import Child, ChildError, boot_command, find_python
from peteos.debug.attach.commands import BusyChanged, HostEnded, ProgramListed, RunProgram
from peteos.debug.attach.open_spans import OpenSpans
from peteos.debug.importing.environments import project_python, reinstall_command
from peteos.debug.stacks import BUSY_SECONDS

__all__ = [
    "BUSY_SECONDS",
    "BusyChanged",
    "Child",
    "ChildError",
    "HostEnded",
    "OpenSpans",
    "ProgramListed",
    "RunProgram",
    "boot_command",
    "find_python",
    "project_python",
    "reinstall_command",
]
