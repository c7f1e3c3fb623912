"""Help > Keyboard shortcuts, read from the window itself so that it cannot go out of date."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QDialogButtonBox

from workbench.actions.shell import Shell
from workbench.widgets.dialogs import TransientDialog, key_text
from workbench.widgets.layouts import vbox
from workbench.widgets.line import Text
from workbench.widgets.sheet import Grid, Passage, Sheet

_Row = tuple[str, list[Text]]


def install(shell: Shell) -> None:
    shell.add_action("Help", "&Keyboard shortcuts", lambda: _show(shell), keys=["F1"])


def _row(name: str, key: QKeySequence) -> _Row:
    return name.replace("&", "").removesuffix("…"), [Text(key_text(key))]


def _groups(shell: Shell) -> Iterator[tuple[str, list[_Row]]]:
    for dialog in shell.window.findChildren(QDialog, options=Qt.FindChildOption.FindDirectChildrenOnly):
        named = [each for each in dialog.findChildren(QShortcut) if each.whatsThis()]
        yield dialog.windowTitle(), [_row(each.whatsThis(), each.key()) for each in named]
    for title, menu in shell.menus.items():
        yield title, [_row(each.text(), each.shortcut()) for each in menu.actions() if each.shortcuts()]


def _show(shell: Shell) -> None:
    blocks: list[Passage | Grid] = []
    for title, rows in _groups(shell):
        if rows:
            blocks += [Passage([Text(title, face="bold")]), Grid(rows, label_percent=60)]
    dialog = TransientDialog(shell.window, "Keyboard shortcuts", "Help")
    sheet = Sheet("Keyboard shortcuts")
    sheet.set_blocks(blocks, keep_place=False)
    buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
    buttons.rejected.connect(dialog.reject)
    vbox(sheet, buttons, on=dialog)
    dialog.resize(440, 560)
    dialog.open()
