"""An object's attributes as they are now."""

from functools import partial

from PySide6.QtGui import QShowEvent

from peteos.debug import (
    CallMoved,
    Command,
    Evaluate,
    Notice,
    ObjectGone,
    Problem,
    ReadAttributes,
    Value,
    ValuePath,
)
from workbench.panels.call_tool import CallDialog
from workbench.panels.inspector.page import PageWidget
from workbench.state import Workspace
from workbench.state.subject import Subject
from workbench.widgets.buttons import flat_button, icon_button
from workbench.widgets.code_view import CodeView
from workbench.widgets.empty import EmptyHint
from workbench.widgets.layouts import hbox, vbox
from workbench.widgets.line import Line, Text
from workbench.widgets.listen import listen, while_alive
from workbench.widgets.value_tree import ValueTree

_GONE = "This object no longer exists here. Its runs can still be read."
_WHOLE_LINES = 4


class AttributesPage(PageWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._object = ""
        self._opened: dict[str, set[ValuePath]] = {}
        self._reading = self._stale = False
        self.tree = ValueTree("Attributes")
        self.hint = EmptyHint("")
        self.whole = CodeView()
        self.whole.setAccessibleName("Selected value")
        self.whole.setFixedHeight(_WHOLE_LINES * self.whole.fontMetrics().lineSpacing() + 12)
        self.call_button = flat_button("Call a tool…", "tool", "Call one of this object's tools yourself")
        self._type = Line()
        bar = hbox(
            self.call_button,
            (self._type, 1),
            icon_button("refresh", "Read again", self.refresh),
            margins=(6, 2, 6, 2),
        )
        vbox((self.tree, 1), (self.hint, 1), self.whole, bar, on=self, margins=0, spacing=0)
        self.tree.wanted.connect(self.refresh)
        self.tree.currentItemChanged.connect(self._show_current)
        self.call_button.clicked.connect(lambda: CallDialog(self.workspace, self._object, self).show())
        listen(self, workspace.notices, self._on_notice)
        listen(self, workspace.answered, self._on_answer)

    def load(self, subject: Subject, *, again: bool) -> None:
        if subject.selection.object != self._object:
            self._object = subject.selection.object
            self.tree.start(self._opened.setdefault(self._object, set()))
            self._say("")
        self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._object:
            self.refresh()

    def refresh(self) -> None:
        """One reading is under way at a time, however often this is called."""
        object = self._object
        self.call_button.setEnabled(object in self.workspace.live_objects)
        self._stale = self._reading
        if object not in self.workspace.live_objects:
            self._say(_GONE)
        elif not self._reading:
            take = while_alive(self, partial(self._take, object))
            self._reading = True
            self.workspace.send(ReadAttributes(object, tuple(self.tree.opened)), take, take)

    def _take(self, object: str, read: tuple[Value, ...] | Problem) -> None:
        self._reading = False
        if object == self._object:
            if isinstance(read, Problem):
                self._say(read.message)
            else:
                self.tree.show_values(read)
                self._say("" if read else "This object has no attributes.")
        if self._stale:
            self.refresh()

    def _on_answer(self, command: Command, _: object) -> None:
        if isinstance(command, Evaluate) and self.isVisible():
            self.refresh()

    def _on_notice(self, notice: Notice) -> None:
        is_due = isinstance(notice, CallMoved)
        if isinstance(notice, ObjectGone):
            self._opened.pop(notice.object, None)
            is_due = notice.object == self._object
        if is_due and self.isVisible():
            self.refresh()

    def _say(self, text: str) -> None:
        self.hint.setText(text)
        self.hint.setVisible(bool(text))
        self.tree.setVisible(not text)
        self._show_current()

    def _show_current(self) -> None:
        value = None if self.tree.isHidden() else self.tree.current_value()
        self.whole.setVisible(bool(value and value.text))
        self.whole.set_code(value.text if value else "", "text", keep_place=True)
        self._type.set_text([], [Text(value.type if value else "", "muted", "small")])
