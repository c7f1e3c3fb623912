"""What the window shows, as plain Python with no Qt."""

from workbench.state.selection import Selection
from workbench.state.signal import Signal
from workbench.state.workspace import DEMO, Workspace

__all__ = ["DEMO", "Selection", "Signal", "Workspace"]
