"""The end of the conversation that waits for a reply."""

from PySide6.QtCore import QEvent
from PySide6.QtGui import QFont, QResizeEvent, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from peteos.debug import ReplyNeeded
from workbench import theme
from workbench.widgets.format import counted

_SPEAKERS = {"system": ("System", "muted"), "user": ("User", "accent"), "assistant": ("You", "model")}


class Messages(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True, undoRedoEnabled=False)
        self._request: ReplyNeeded | None = None
        self.setAccessibleName("Latest messages")
        self.document().setDocumentMargin(8)

    def present(self, request: ReplyNeeded) -> None:
        self._request = request
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        if request.system:
            _write(cursor, "System prompt", "muted", request.system)
        if request.earlier:
            _write(cursor, f"… {counted(request.earlier, 'earlier message')}", "muted", "")
        for said in request.messages:
            heading, tint = _SPEAKERS.get(said.role, (f"Result of {said.tool}", "tool"))
            _write(cursor, heading, tint, said.text or "(empty)")
        cursor.endEditBlock()
        self._show_end()

    def _show_end(self) -> None:
        self.moveCursor(QTextCursor.MoveOperation.End)
        self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())

    def resizeEvent(self, event: QResizeEvent) -> None:
        at_end = self.verticalScrollBar().value() == self.verticalScrollBar().maximum()
        super().resizeEvent(event)
        if at_end:
            self._show_end()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._request:
            self.present(self._request)


def _write(cursor: QTextCursor, heading: str, tint: str, text: str) -> None:
    strong, gap = QTextCharFormat(), QTextCharFormat()
    strong.setForeground(theme.color(tint))
    strong.setFontWeight(QFont.Weight.Bold)
    gap.setFontPointSize(3)
    if not cursor.atStart():
        cursor.insertBlock(cursor.blockFormat(), gap)
        cursor.insertBlock(cursor.blockFormat(), strong)
    cursor.insertText(heading, strong)
    if text:
        cursor.insertText(f"\n{text}", QTextCharFormat())
