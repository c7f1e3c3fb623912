"""Keeps a view from being redrawn for every batch of a flood."""

from collections.abc import Callable

from PySide6.QtCore import QObject

from workbench.host.turns import Turn
from workbench.state import Workspace

_FLOOD_FRAME_SECONDS = 0.2


class Paced(Turn):
    """Calling it does `work` at once, or in a flood a few times a second."""

    def __init__(self, workspace: Workspace, owner: QObject, work: Callable[[], object]) -> None:
        super().__init__(lambda: workspace.closed or work(), owner)
        self._workspace = workspace

    def __call__(self, *_: object) -> None:
        if self._workspace.flooded:
            self.ask_rested(_FLOOD_FRAME_SECONDS)
        else:
            self.take()
