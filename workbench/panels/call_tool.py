"""Calls one of an object's tools with arguments from a form, and shows what came of it."""

from contextlib import suppress

import msgspec
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QPushButton, QSplitter, QWidget

from peteos.debug import Callables, CallMoved, CallResult, CallTool, ListCallables, Notice, Problem, StopCall
from workbench import theme
from workbench.state import Selection, Workspace
from workbench.state.objects import objects_of
from workbench.widgets.banner import Banner
from workbench.widgets.buttons import icon_button
from workbench.widgets.code_view import CodeView
from workbench.widgets.dialogs import TransientDialog, add_shortcut
from workbench.widgets.format import clip, duration, plain_tip, pretty
from workbench.widgets.labels import plain_label
from workbench.widgets.layouts import STRETCH, hbox, vbox
from workbench.widgets.line import Line, Text
from workbench.widgets.listen import listen, while_alive
from workbench.widgets.schema_form import SchemaForm

_BEFORE_A_CALL = "The call is real, and is not asked about. No model sees it."
_ENDINGS = {"ok": ("Returned", "ok"), "error": ("Raised", "error"), "cancelled": ("Stopped", "muted")}
_STATES = {"lock": ("Waiting for the object's lock", "lock"), "tool": ("Running", "tool")}


class CallDialog(TransientDialog):
    """Not modal, so that the object can be watched meanwhile. Closing it stops its call."""

    def __init__(self, workspace: Workspace, object: str, parent: QWidget, tool: str = "") -> None:
        title = f"Call a tool of {objects_of(workspace).name(object)}"
        super().__init__(parent.window(), title, "Call a tool")
        self.resize(540, 500)
        self._workspace, self._object, self._tool = workspace, object, tool
        self._callables = Callables(())
        self._drafts: dict[str, str] = {}
        self._call = ""
        self.tool_box = QComboBox(placeholderText="Reading the tools…")
        self.tool_box.setAccessibleName("Tool")
        self.about = plain_label(wrap=True, muted=True)
        self.form = SchemaForm({})
        self.form.bar.insertWidget(0, plain_label("Arguments"))
        self.unusable, self.error = Banner("Tools with no form", "warning"), Banner("Error")
        self.status = Line()
        self.output = CodeView()
        self.output.setAccessibleName("Result")
        self.output.setPlaceholderText(_BEFORE_A_CALL)
        self.stop_button = QPushButton(theme.icon("stop", "error"), "Stop", autoDefault=False)
        self.call_button = QPushButton("Call", default=True)
        self.call_button.setProperty("primary", True)
        self.call_button.setToolTip(f"Call the tool ({add_shortcut(self, 'Ctrl+Return', self.call)})")
        self._lay_out()
        self.tool_box.currentIndexChanged.connect(self._show_tool)
        self.call_button.clicked.connect(self.call)
        self.stop_button.clicked.connect(self.stop)
        self.finished.connect(self.stop)
        listen(self, workspace.notices, self._on_notice)
        self._set_call("")
        workspace.send(
            ListCallables(object), while_alive(self, self._offer), while_alive(self, self._refused)
        )

    def _lay_out(self) -> None:
        below = QWidget()
        heading = hbox((self.status, 1), icon_button("copy", "Copy the result", self.output.copy_all))
        vbox(heading, self.output, on=below, margins=0, spacing=2)
        parts = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        parts.addWidget(self.form)
        parts.addWidget(below)
        parts.setSizes([500, 500])
        close = QPushButton("Close", autoDefault=False)
        close.clicked.connect(self.reject)
        buttons = hbox(STRETCH, self.stop_button, close, self.call_button)
        vbox(self.unusable, self.tool_box, self.about, (parts, 1), self.error, buttons, on=self)

    def _offer(self, callables: Callables) -> None:
        self._callables, wanted, names = callables, self._tool, [tool.name for tool in callables.tools]
        self.tool_box.setPlaceholderText("Choose a tool" if names else "This object has no tools to call")
        self.tool_box.addItems(names)
        if callables.problems:
            self.unusable.show_text("\n".join(callables.problems))
        self.tool_box.setCurrentIndex(self.tool_box.findText(wanted) if wanted else 0)
        self._set_call("")
        self.form.focus_first()

    def _show_tool(self, index: int) -> None:
        if self.form.edited:
            with suppress(ValueError):
                self._drafts[self._tool] = self.form.json()
        tool = self._callables.tools[index]
        self._tool = tool.name
        self.about.setText(clip(tool.description.partition("\n\n")[0], 300))
        self.about.setToolTip(plain_tip(tool.description))
        self.about.setVisible(bool(tool.description))
        self.form.set_schema(msgspec.json.decode(tool.schema), self._drafts.get(tool.name))
        self.error.hide()
        self._clear()
        self._set_call("")

    def call(self) -> None:
        if not self.call_button.isEnabled():
            return
        try:
            arguments = self.form.json()
        except ValueError as error:
            self.error.show_text(str(error))
            return
        workspace = self._workspace
        model = workspace.model_for(Selection(object=self._object))
        command = CallTool(self._object, self._tool, arguments, model)
        self.error.hide()
        self._clear("Starting")
        self._set_call(command.id)
        workspace.send(command, while_alive(self, self._ended), while_alive(self, self._refused))

    def stop(self) -> None:
        if self._call:
            self._workspace.send(StopCall(self._call))

    def _clear(self, status: str = "Result") -> None:
        self.status.set_text([Text(status, "muted")])
        self.output.set_code("")
        self.output.setPlaceholderText(_BEFORE_A_CALL)

    def _set_call(self, call: str) -> None:
        self._call = call
        self.tool_box.setEnabled(not call)
        self.call_button.setEnabled(not call and self.tool_box.currentIndex() >= 0)
        self.stop_button.setVisible(bool(call))

    def _on_notice(self, notice: Notice) -> None:
        if isinstance(notice, CallMoved) and notice.call == self._call and notice.state in _STATES:
            self.status.set_text([Text(*_STATES[notice.state])])

    def _ended(self, result: CallResult) -> None:
        self._set_call("")
        word, tint = _ENDINGS[result.status]
        took = duration(result.duration_ns) if result.duration_ns else ""
        self.status.set_text([Text(word, tint, "bold"), Text(took, "muted")])
        if result.problem:
            self.output.set_code(result.problem.traceback or result.text, "traceback")
        else:
            self.output.set_code(*pretty(result.text))
            self.output.setPlaceholderText("Empty text")

    def _refused(self, problem: Problem) -> None:
        self._set_call("")
        self._clear()
        self.error.show_text(problem.message, problem.traceback)
