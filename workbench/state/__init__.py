"""What the window shows, as plain Python with no Qt."""

from peteos.debug import Busy
from workbench.state.selection import Selection
from workbench.state.signal import Signal
from workbench.state.workspace import DEMO, Workspace

__all__ = ["DEMO", "Busy", "Selection", "Signal", "Workspace"]
