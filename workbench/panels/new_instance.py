"""Asks for a constructor's arguments."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLabel, QLineEdit, QVBoxLayout, QWidget
from shiboken6 import isValid

from peteos.debug import ClassInfo, Problem
from workbench import theme
from workbench.state import Workspace
from workbench.widgets.banner import Banner


class NewInstanceDialog(QDialog):
    """Stays open, with what was typed, until the instance exists."""

    def __init__(self, workspace: Workspace, info: ClassInfo, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("New instance")
        self.setAccessibleName("New instance")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(520)
        self._workspace = workspace
        self._class_id = info.id
        question = QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        question.setText(f"Arguments for {info.name}(…), as Python source. Names from its module work here.")
        self.arguments = QLineEdit(", ".join(f"{name}=" for name in info.required_arguments))
        self.arguments.setAccessibleName("Arguments")
        self.arguments.setPlaceholderText('name="Ada", limit=3')
        self.arguments.setFont(theme.mono_font())
        self.arguments.setMaxLength(2**31 - 1)
        self.error = Banner("Error")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.create_button = buttons.addButton("Create", QDialogButtonBox.ButtonRole.AcceptRole)
        self.create_button.setDefault(True)
        buttons.accepted.connect(self._create)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        for widget in (question, self.arguments, self.error):
            column.addWidget(widget)
        column.addStretch()
        column.addWidget(buttons)
        self.arguments.setFocus()

    def ask(self) -> None:
        self.show()
        # Showing selects the whole field, and the first key would wipe the names.
        self.arguments.setCursorPosition(self.arguments.text().find("=") + 1)

    def _create(self) -> None:
        self.create_button.setEnabled(False)
        self.error.hide()
        self._workspace.create_instance(self._class_id, self.arguments.text(), self._made, self._failed)

    # The dialog may have been cancelled while the constructor ran.
    def _made(self, _: str) -> None:
        if isValid(self):
            self.accept()

    def _failed(self, problem: Problem) -> None:
        if isValid(self):
            self.error.show_text(problem.message, problem.traceback)
            self.create_button.setEnabled(True)
        else:
            self._workspace.problem.emit(problem)
