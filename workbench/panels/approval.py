"""Asks the user about each tool call, in order."""

import json
import re
from typing import Literal

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from peteos.debug import ApprovalNeeded, Decide, Notice, Problem
from peteos.events import ApprovalDecided, Event
from workbench.state import Workspace
from workbench.widgets.code_view import CodeView

# Python calls these printable, but they draw nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def _visible(text: str) -> str:
    """Spell hidden characters as JSON escapes, which leaves the meaning of JSON as it was."""
    hidden = (c for c in set(text) if c not in "\n\r\t" and (not c.isprintable() or _BLANK.match(c)))
    return text.translate({ord(c): json.dumps(c)[1:-1] for c in hidden})


class ApprovalDialog(QDialog):
    def __init__(self, workspace: Workspace, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Approval")
        self.setAccessibleName("Approval")
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.resize(560, 420)
        self._workspace = workspace
        self._waiting: dict[str, ApprovalNeeded] = {}
        self._current = ""
        self._shown = ""
        # The second half of a double click must not answer the next request.
        self._guard = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self._guard.timeout.connect(lambda: self._enable(True))

        self.heading, self.error = (
            QLabel(textFormat=Qt.TextFormat.PlainText, wordWrap=True) for _ in range(2)
        )
        self.arguments = CodeView(editable=True)
        self.arguments.setAccessibleName("Arguments")
        self.reason = QLineEdit(placeholderText="Reason for denying (optional)")
        self.deny, self.allow_for_run, self.allow = self._buttons = [
            QPushButton(text, autoDefault=False) for text in ("Deny", "Allow for this run", "Allow")
        ]
        self.deny.clicked.connect(self.reject)
        self.allow_for_run.clicked.connect(lambda: self._decide("allow_for_run"))
        self.allow.clicked.connect(lambda: self._decide("allow"))
        layout, row = QVBoxLayout(self), QHBoxLayout()
        for widget in (self.heading, self.arguments, self.error, self.reason):
            layout.addWidget(widget)
        row.addStretch()
        for button in self._buttons:
            row.addWidget(button)
        layout.addLayout(row)
        workspace.notices.connect(self._on_notice)
        workspace.events.connect(self._on_events)

    def reject(self) -> None:
        """Escape and closing come here too."""
        if self._current:
            self._decide("deny")

    def _decide(self, verdict: Literal["allow", "allow_for_run", "deny"]) -> None:
        call, text = self._current, self.arguments.code()
        edited = text if verdict != "deny" and text != self._shown else None

        def failed(problem: Problem) -> None:
            if call == self._current:
                self.error.setText(problem.message)
                self._enable(True)

        self._guard.stop()
        self._enable(False)
        self._workspace.send(Decide(call, verdict, edited, self.reason.text()), on_failed=failed)

    def _enable(self, enabled: bool) -> None:
        for button in self._buttons:
            button.setEnabled(enabled)

    def _on_notice(self, notice: Notice) -> None:
        if isinstance(notice, ApprovalNeeded):
            self._waiting[notice.call] = notice
            self._show_first()

    def _on_events(self, events: list[Event]) -> None:
        for event in events:
            if isinstance(event, ApprovalDecided):
                self._waiting.pop(event.span, None)
        self._show_first()

    def _show_first(self) -> None:
        call = next(iter(self._waiting), "")
        if call == self._current:
            return
        self._current = call
        if not call:
            self.hide()
            return
        request = self._waiting[call]
        self.heading.setText(
            _visible(f"{' → '.join(request.chain)} asks to call {request.tool}\n\n{request.description}")
        )
        self.arguments.set_code(_visible(request.arguments), "json")
        self._shown = self.arguments.code()
        self.error.clear()
        self.reason.clear()
        self.reason.setFocus()
        self._enable(False)
        self._guard.start()
        self.show()
