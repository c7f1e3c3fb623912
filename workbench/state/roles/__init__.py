"""The role editor's state: drafts, their folder, what outlives a crash, and the last prompts."""

from __future__ import annotations

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from workbench.state.roles.drafts import Draft, Drafts
from workbench.state.roles.files import Files
from workbench.state.roles.recovery import Recovery
from workbench.state.roles.rerun import Rerun

if TYPE_CHECKING:
    from workbench.state.workspace import Workspace

__all__ = ["Draft", "Roles", "roles_of"]


class Roles:
    def __init__(self, workspace: Workspace) -> None:
        self.drafts = Drafts(workspace)
        self.files = Files(workspace, self.drafts)
        self.recovery = Recovery(workspace, self.drafts, self.files)
        self.rerun = Rerun(workspace)

    def names(self) -> set[str]:
        return {*self.drafts.classes, *self.drafts.names(), *self.files.stored}


_BY_WORKSPACE: WeakKeyDictionary[Workspace, Roles] = WeakKeyDictionary()


def roles_of(workspace: Workspace) -> Roles:
    """The one `Roles` that follows this workspace, from the first call on."""
    if workspace not in _BY_WORKSPACE:
        _BY_WORKSPACE[workspace] = Roles(workspace)
    return _BY_WORKSPACE[workspace]
