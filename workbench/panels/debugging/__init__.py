"""Breakpoints, the queue, and what is shown of a paused run."""

from workbench.panels.debugging.breakpoints import BreakpointsPanel
from workbench.panels.debugging.editor import PauseEditor
from workbench.panels.debugging.queue import QueuePanel

__all__ = ["BreakpointsPanel", "PauseEditor", "QueuePanel"]
