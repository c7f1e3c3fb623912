"""Showing and hiding panels, and remembering where they were."""

from functools import partial

from PySide6.QtCore import QByteArray

from workbench.actions.shell import Shell


def install(shell: Shell) -> None:
    window, settings, docks = shell.window, shell.settings, shell.docks
    for number, name in enumerate(docks.panels, 1):
        keys = [f"Ctrl+{number}"] if number < 10 else []
        shell.add_action("View", name, partial(docks.reveal, name), keys=keys)
    shell.menus["View"].addSeparator()
    shell.add_action("View", "&Reset layout", docks.reset)

    if isinstance(geometry := settings.value("window/geometry"), QByteArray):
        window.restoreGeometry(geometry)
    # First the defaults, which stand for any dock that the saved layout lacks.
    docks.reset()
    if isinstance(state := settings.value("window/layout"), QByteArray):
        window.restoreState(state)

    def save() -> None:
        settings.setValue("window/geometry", window.saveGeometry())
        settings.setValue("window/layout", window.saveState())
        settings.sync()

    shell.closing.connect(save)
