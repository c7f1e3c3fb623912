"""Asks for an output schema as a Python expression."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from peteos.debug import CheckSchema, Problem, SchemaInfo
from workbench import theme
from workbench.state import Workspace
from workbench.widgets.banner import Banner
from workbench.widgets.dialogs import OkCancel, TransientDialog
from workbench.widgets.labels import plain_label
from workbench.widgets.layouts import STRETCH, vbox
from workbench.widgets.listen import while_alive


class SchemaDialog(TransientDialog):
    """Stays open until the host has found that a model can give the type."""

    chosen = Signal(SchemaInfo)

    def __init__(self, workspace: Workspace, class_id: str, parent: QWidget) -> None:
        super().__init__(parent, "Output schema", "Other output schema")
        self.setMinimumWidth(480)
        self._workspace, self._class_id = workspace, class_id
        self.expression = QLineEdit(placeholderText='list[Order], or Literal["yes", "no"]')
        self.expression.setAccessibleName("Type")
        self.expression.setFont(theme.mono_font())
        self.error = Banner("Error")
        buttons = OkCancel(self, "Use", self._check)
        self.use_button = buttons.ok
        self.use_button.setProperty("primary", True)
        vbox(
            plain_label("The answer's type, with names from your modules and from typing."),
            self.expression,
            self.error,
            STRETCH,
            buttons,
            on=self,
        )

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
