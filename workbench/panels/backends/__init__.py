"""The Backends dialog."""

from workbench.panels.backends.dialog import BackendsDialog

__all__ = ["BackendsDialog"]
