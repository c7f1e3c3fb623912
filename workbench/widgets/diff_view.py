"""Shows one text with what another added and removed, marked in place."""

from PySide6.QtCore import QEvent
from PySide6.QtGui import QTextCharFormat, QTextCursor

from workbench import theme
from workbench.state.text_diff import Kind, Piece, diff
from workbench.widgets.code_view import CodeView
from workbench.widgets.format import utf16_length


def _look(kind: Kind) -> QTextCharFormat:
    look, ink = QTextCharFormat(), theme.color("ok" if kind == "added" else "error")
    if kind == "removed":
        look.setForeground(ink)
        look.setFontStrikeOut(True)
    ink.setAlpha(48 if kind == "added" else 28)
    look.setBackground(ink)
    return look


class DiffView(CodeView):
    """Additions are washed green, and removals struck through in red. Texts may be of any size."""

    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        super().__init__()
        self.setUndoRedoEnabled(False)

    def set_texts(self, before: str, after: str) -> None:
        self.set_pieces(diff(before, after))

    def set_pieces(self, pieces: list[Piece]) -> None:
        # A document would swallow carriage returns, and so hide a difference and shift the marks.
        pieces = [Piece(kind, text.replace("\r", "␍")) for kind, text in pieces]
        if pieces != self.pieces:
            self.pieces, text = pieces, "".join(piece.text for piece in pieces)
            if text == self.code():
                self._load(self._part)
            else:
                self.set_code(text, keep_place=True)

    def _load(self, index: int) -> None:
        self.setCurrentCharFormat(QTextCharFormat())
        super()._load(index)
        looks = {kind: _look(kind) for kind in ("added", "removed")}
        # Where each piece starts, counted from the start of the part on show.
        start, size = -sum(map(len, self._parts[:index])), len(self._parts[index])
        cursor, place = QTextCursor(self.document()), 0
        cursor.beginEditBlock()
        for kind, text in self.pieces:
            shown = text[max(-start, 0) : max(size - start, 0)]
            start += len(text)
            cursor.setPosition(place)
            place += utf16_length(shown)
            if shown and kind != "same":
                cursor.setPosition(place, QTextCursor.MoveMode.KeepAnchor)
                cursor.setCharFormat(looks[kind])
            if start >= size:
                break
        cursor.endEditBlock()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self.pieces:
            self._load(self._part)
