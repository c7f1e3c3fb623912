"""Showing and hiding panels, and remembering where they were."""

from functools import partial

from PySide6.QtCore import QByteArray, QRect, QTimer
from PySide6.QtWidgets import QDockWidget

from workbench.actions.shell import Shell


def _show_at(dock: QDockWidget, place: QRect) -> None:
    dock.setGeometry(place)
    dock.show()


def install(shell: Shell) -> None:
    window, settings, docks = shell.window, shell.settings, shell.docks
    for number, name in enumerate(docks.panels, 1):
        keys = [f"Ctrl+{number % 10}"] if number <= 10 else []
        shell.add_action("View", name, partial(docks.reveal, name), keys=keys)
    shell.menus["View"].addSeparator()
    shell.add_action("View", "&Reset layout", docks.reset)

    if isinstance(geometry := settings.value("window/geometry"), QByteArray):
        window.restoreGeometry(geometry)
    # First the defaults, which stand for any dock that the saved layout lacks.
    docks.reset()
    if isinstance(state := settings.value("window/layout"), QByteArray):
        window.restoreState(state)
        # A floating dock that is shown before its window ends up behind it, in a corner.
        for dock in docks.widgets.values():
            if dock.isFloating() and not dock.isHidden():
                dock.hide()
                QTimer.singleShot(0, dock, partial(_show_at, dock, dock.geometry()))

    def save() -> None:
        docks.bring_back()
        settings.setValue("window/geometry", window.saveGeometry())
        settings.setValue("window/layout", window.saveState())
        settings.sync()

    shell.closing.connect(save)
