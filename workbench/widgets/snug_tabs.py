"""Tabs that close ranks in a narrow panel before any is scrolled out of sight."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QTabBar

_ROOM = 14
"""With the padding below, this makes a tab as wide as any other in the window."""


class SnugTabs(QTabBar):
    def __init__(self, name: str) -> None:
        super().__init__(expanding=False, drawBase=False)
        self.setAccessibleName(name)
        self.setStyleSheet("QTabBar::tab { padding-left: 3px; padding-right: 3px; }")

    def tabSizeHint(self, index: int) -> QSize:
        bare = super().tabSizeHint
        spare = self.width() - sum(bare(each).width() for each in range(self.count()))
        return bare(index) + QSize(min(max(spare // self.count(), 0), _ROOM), 0)

    def minimumTabSizeHint(self, index: int) -> QSize:
        return super().tabSizeHint(index)
