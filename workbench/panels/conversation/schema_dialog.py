"""Asks for an output schema as a Python expression."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QVBoxLayout, QWidget

from peteos.debug import CheckSchema, Problem, SchemaInfo
from workbench import theme
from workbench.state import Workspace
from workbench.widgets.banner import Banner
from workbench.widgets.dialogs import while_alive
from workbench.widgets.labels import plain_label


class SchemaDialog(QDialog):
    """Stays open until the host has found that a model can give the type."""

    chosen = Signal(SchemaInfo)

    def __init__(self, workspace: Workspace, class_id: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Output schema")
        self.setAccessibleName("Other output schema")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(480)
        self._workspace, self._class_id = workspace, class_id
        self.expression = QLineEdit(placeholderText='list[Order], or Literal["yes", "no"]')
        self.expression.setAccessibleName("Type")
        self.expression.setFont(theme.mono_font())
        self.error = Banner("Error")
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.use_button = buttons.addButton("Use", QDialogButtonBox.ButtonRole.AcceptRole)
        self.use_button.setDefault(True)
        self.use_button.setProperty("primary", True)
        buttons.accepted.connect(self._check)
        buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(plain_label("The answer's type, with names from your modules and from typing."))
        column.addWidget(self.expression)
        column.addWidget(self.error)
        column.addStretch()
        column.addWidget(buttons)

    def _check(self) -> None:
        self.use_button.setEnabled(False)
        command = CheckSchema(self.expression.text(), self._class_id)
        self._workspace.send(command, while_alive(self, self._passed), while_alive(self, self._failed))

    def _passed(self, info: SchemaInfo) -> None:
        self.chosen.emit(info)
        self.accept()

    def _failed(self, problem: Problem) -> None:
        self.error.show_text(problem.message, problem.traceback)
        self.use_button.setEnabled(True)
