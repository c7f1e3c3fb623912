"""The role editor's state: drafts, their folder, what outlives a crash, and the last prompts."""

from functools import cache

from workbench.state.roles.drafts import Draft, Drafts
from workbench.state.roles.files import Files
from workbench.state.roles.recovery import Recovery
from workbench.state.roles.rerun import Rerun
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


@cache
def roles_of(workspace: Workspace) -> Roles:
    """The one `Roles` that follows this workspace, from the first call on."""
    return Roles(workspace)
