"""Keeps a view from being redrawn for every batch of a flood."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from workbench.state import Workspace

_FLOOD_FRAME_MS = 200


class Paced(QTimer):
    """Calling it does `work` at once, or in a flood a few times a second."""

    def __init__(self, workspace: Workspace, owner: QObject, work: Callable[[], object]) -> None:
        super().__init__(owner, singleShot=True, interval=_FLOOD_FRAME_MS)
        self._workspace, self._work = workspace, work
        self.timeout.connect(work)

    def __call__(self, *_: object) -> None:
        if not self._workspace.flooded:
            self._work()
        elif not self.isActive():
            self.start()
