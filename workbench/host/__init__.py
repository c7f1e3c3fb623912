"""Links between the window and a host."""

from workbench.host.link import Link, open_workspace

__all__ = ["Link", "open_workspace"]
