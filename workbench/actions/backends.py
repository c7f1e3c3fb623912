"""Opens the Backends dialog."""

from functools import cache

from workbench import theme
from workbench.actions.shell import Shell
from workbench.panels.backends import BackendsDialog


def install(shell: Shell) -> None:
    # Made on first use, which keeps it out of the start-up time.
    dialog = cache(lambda: BackendsDialog(shell.workspace, shell.window))
    shell.add_action(
        "Run",
        "&Backends…",
        lambda: dialog().bring_up(),
        keys=["Ctrl+,"],
        icon=theme.icon("model"),
        tip="Add, edit and test backends",
        toolbar=True,
    )
