"""The list of roles, each with a word on its state."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from workbench import theme
from workbench.state.roles import Roles
from workbench.widgets.noted_tree import NOTE_ROLE, NotedTree


def state_of(roles: Roles, name: str) -> tuple[str, str, str]:
    """A word or two, an icon and its colour."""
    drafts, files = roles.drafts, roles.files
    stored = files.stored.get(name)
    if name in files.conflicts:
        return "conflict", "warning", "warning"
    if name in files.failures or name in files.commented:
        return "not saved", "warning", "warning"
    if name in drafts.refused or (stored and stored.problem):
        return "not in effect" if name in drafts.refused else "bad files", "error", "error"
    if not drafts[name].registered:
        return "unregistered" if name in drafts or stored else "", "class", "muted"
    if drafts.has_unsaved_text(name):
        return "unsaved", "edit", "accent"
    if name not in drafts.classes:
        return "no class", "user", "muted"
    return "from code" if files.differs(name) else "saved", "user", "accent"


class RoleNames(QWidget):
    chosen = Signal(str)

    def __init__(self, roles: Roles) -> None:
        super().__init__()
        self._roles = roles
        self._items: dict[str, QStandardItem] = {}
        self._current = ""
        self._model = QStandardItemModel(self)
        self.filter = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the roles")
        self.tree = NotedTree("Roles")
        self.tree.setRootIsDecorated(False)
        self.tree.setEditTriggers(NotedTree.EditTrigger.NoEditTriggers)
        self.tree.setModel(self._model)
        self._filling = False
        self.tree.selectionModel().selectionChanged.connect(self._on_selection)
        self.filter.textChanged.connect(lambda: self.update_names(set()))
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.filter)
        column.addWidget(self.tree)

    def note(self, name: str) -> str:
        return str(self._items[name].data(NOTE_ROLE))

    def shown(self) -> list[str]:
        return list(self._items)

    def update_names(self, changed: set[str]) -> None:
        part = self.filter.text().casefold()
        names = {name for name in self._roles.names() if part in name.casefold()}
        if names != self._items.keys():
            self._fill(names)
            return
        # One repaint, in place of a signal for each.
        with QSignalBlocker(self._model):
            for name in changed & names:
                self._describe(name, self._items[name])
        self.tree.viewport().update()

    def show_current(self, name: str) -> None:
        self._current, self._filling = name, True
        if name in self._items:
            self.tree.setCurrentIndex(self._items[name].index())
        else:
            self.tree.clearSelection()
        self._filling = False

    def _fill(self, names: set[str]) -> None:
        self._filling = True
        self._model.setRowCount(0)
        self._items = {name: QStandardItem(name) for name in sorted(names, key=lambda n: (n.casefold(), n))}
        for name, item in self._items.items():
            self._describe(name, item)
        self._model.invisibleRootItem().appendRows(list(self._items.values()))
        self.show_current(self._current)

    def _describe(self, name: str, item: QStandardItem) -> None:
        note, icon, tint = state_of(self._roles, name)
        item.setData(note, NOTE_ROLE)
        item.setData(note, Qt.ItemDataRole.AccessibleDescriptionRole)
        item.setIcon(theme.icon(icon, tint))

    def _on_selection(self) -> None:
        if not self._filling and (selected := self.tree.selectedIndexes()):
            self.chosen.emit(selected[0].data())
