"""The window's commands. Each module has an `install(shell)`, and a line in `workbench.window.FEATURES`."""

from workbench.actions.shell import Shell

__all__ = ["Shell"]
