"""Marks the Console's tab while it has output that has not been seen."""

from workbench.actions.shell import Shell
from workbench.panels.console import ConsolePanel


def install(shell: Shell) -> None:
    dock, panel = shell.docks.widgets["Console"], shell.panel(ConsolePanel)
    panel.written.connect(
        lambda: dock.setWindowTitle("Console •" if panel.visibleRegion().isEmpty() else "Console")
    )
    dock.visibilityChanged.connect(lambda shown: shown and dock.setWindowTitle("Console"))
