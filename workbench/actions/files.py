"""Opening targets."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFileDialog, QInputDialog

from workbench import theme
from workbench.actions.shell import Shell

_FOLDER_KEY = "files/folder"


def install(shell: Shell) -> None:
    shell.add_action(
        "File",
        "&Open target…",
        lambda: _choose_paths(shell, "Open Python files", QFileDialog.FileMode.ExistingFiles),
        keys=[QKeySequence.StandardKey.Open],
        icon=theme.icon("open"),
        tip="Import a Python file and list its agentic classes",
        toolbar=True,
    ).setIconText("Open")
    shell.add_action(
        "File",
        "Open &package folder…",
        lambda: _choose_paths(shell, "Open a package", QFileDialog.FileMode.Directory),
        keys=["Ctrl+Shift+O"],
    )
    shell.add_action("File", "Open &module by name…", lambda: _ask_name(shell))
    shell.add_action("File", "Open the &demo", shell.workspace.open_demo)


def _choose_paths(shell: Shell, title: str, mode: QFileDialog.FileMode) -> None:
    def chosen(paths: list[str]) -> None:
        for path in paths:
            shell.settings.setValue(_FOLDER_KEY, str(Path(path).parent))
            shell.workspace.open_target(path)

    dialog = QFileDialog(shell.window, title, str(shell.settings.value(_FOLDER_KEY, "")))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(mode)
    if mode != QFileDialog.FileMode.Directory:
        dialog.setNameFilters(["Python files (*.py)", "All files (*)"])
    dialog.filesSelected.connect(chosen)
    dialog.open()


def _ask_name(shell: Shell) -> None:
    def chosen(name: str) -> None:
        if name.strip():
            shell.workspace.open_target(name.strip())

    dialog = QInputDialog(shell.window)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Open a module")
    dialog.setLabelText("Dotted name, such as shop.agents:")
    dialog.textValueSelected.connect(chosen)
    dialog.open()
