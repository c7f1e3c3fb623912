"""About and Quit, which end their menus."""

import platform
import sys

from PySide6.QtCore import Qt, qVersion
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMessageBox

from workbench import theme, version
from workbench.actions.shell import Shell
from workbench.widgets.dialogs import open_once


def install(shell: Shell) -> None:
    shell.menus["File"].addSeparator()
    leave = shell.add_action("File", "&Quit", shell.window.close, keys=["Ctrl+Q"])
    leave.setMenuRole(QAction.MenuRole.QuitRole)
    shell.add_action("Help", "&About", lambda: _about(shell)).setMenuRole(QAction.MenuRole.AboutRole)


def _about(shell: Shell) -> None:
    box = QMessageBox(shell.window)
    box.setWindowTitle("About")
    box.setIconPixmap(theme.icon("app", "accent").pixmap(48))
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setText(
        f"peteos workbench {version()}\nA debugger for Python objects that have their own agents.\n\n"
        f"Qt {qVersion()}, Python {platform.python_version()}\n{sys.executable}"
    )
    open_once(box)
