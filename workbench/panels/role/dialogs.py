"""Asks for a role's name, and for a hook."""

from collections.abc import Callable

from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QWidget

from peteos.debug import HookInfo, ListHooks, PreviewHook
from workbench.state import Workspace
from workbench.widgets.code_view import CodeView
from workbench.widgets.dialogs import OkCancel, TransientDialog
from workbench.widgets.labels import plain_label
from workbench.widgets.layouts import vbox
from workbench.widgets.noted_tree import NOTE_ROLE, NotedTree


class NameDialog(TransientDialog):
    """Stays open, with the reason, while `create` raises ValueError."""

    def __init__(self, parent: QWidget, title: str, name: str, create: Callable[[str], object]) -> None:
        super().__init__(parent, title)
        self.setMinimumWidth(420)
        self._create = create
        self.name = QLineEdit(name)
        self.name.setAccessibleName("Name of the role")
        self.name.selectAll()
        self.problem = plain_label(wrap=True)
        advice = "Name the role. It applies to classes of that name, or with @agentic_object(role=NAME)."
        vbox(
            plain_label(advice, wrap=True, muted=True),
            self.name,
            self.problem,
            OkCancel(self, "Create"),
            on=self,
        )

    def accept(self) -> None:
        try:
            self._create(self.name.text())
        except ValueError as error:
            self.problem.setText(str(error))
        else:
            super().accept()


class HookDialog(QDialog):
    def __init__(self, parent: QWidget, workspace: Workspace, add: Callable[[str], object]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Add a prompt hook")
        self.resize(560, 440)
        self._workspace = workspace
        self._hooks: tuple[HookInfo, ...] = ()
        self._model = QStandardItemModel(self)
        self.filter = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the functions")
        self.functions = NotedTree("Functions")
        self.functions.setRootIsDecorated(False)
        self.functions.setModel(self._model)
        self.preview = CodeView()
        self.preview.setAccessibleName("Preview of the hook")
        box = OkCancel(self, "Add")
        self.add_button = box.ok
        self.preview_button = box.addButton("Preview", QDialogButtonBox.ButtonRole.ActionRole)
        advice = "A hook is a function of an open file that takes no arguments and returns text."
        vbox(
            plain_label(advice, wrap=True, muted=True),
            self.filter,
            (self.functions, 3),
            (self.preview, 2),
            box,
            on=self,
        )
        self.filter.textChanged.connect(self._fill)
        self.functions.selectionModel().currentChanged.connect(self._on_choice)
        self.functions.doubleClicked.connect(self.accept)
        self.preview_button.clicked.connect(self._preview)
        self.accepted.connect(lambda: add(self.hook()))

    def bring_up(self) -> None:
        def listed(hooks: tuple[HookInfo, ...]) -> None:
            self._hooks = hooks
            self._fill()

        self.filter.clear()
        listed(())
        self._workspace.send(ListHooks(), listed)
        self.open()

    def hook(self) -> str:
        return str(self.functions.currentIndex().data() or "")

    def _fill(self) -> None:
        self._model.setRowCount(0)
        for hook in self._hooks:
            if self.filter.text().casefold() in hook.id.casefold():
                item = QStandardItem(hook.id)
                item.setData(hook.summary, NOTE_ROLE)
                self._model.appendRow(item)
        self.functions.setCurrentIndex(self._model.index(0, 0))
        self._on_choice()

    def _on_choice(self) -> None:
        for button in (self.add_button, self.preview_button):
            button.setEnabled(bool(self.hook()))
        self.preview.set_code("")
        hint = "Preview calls the function, and shows its text here." if self.hook() else "No function fits."
        self.preview.setPlaceholderText(hint)

    def _preview(self) -> None:
        hook = self.hook()

        def show(text: str, language: str = "text") -> None:
            if hook == self.hook():
                self.preview.setPlaceholderText("It returned no text.")
                self.preview.set_code(text, language)

        self._workspace.send(
            PreviewHook(hook), show, lambda problem: show(problem.traceback or problem.message, "traceback")
        )
