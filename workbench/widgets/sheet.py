"""A page of headings, passages and facts that can be selected and copied. Its text is never HTML."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QEvent
from PySide6.QtGui import (
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextFrameFormat,
    QTextLength,
    QTextOption,
    QTextTableFormat,
)
from PySide6.QtWidgets import QTextEdit

from workbench import theme
from workbench.widgets.line import Text, font_for


class Passage(NamedTuple):
    pieces: Sequence[Text]
    wash: str = ""
    """The name of a colour that makes it a card."""


class Grid(NamedTuple):
    rows: Sequence[tuple[str, Sequence[Text]]]
    """Each is a label and its value."""
    label_percent: int = 0
    """Lines up several grids. Without it, the labels take the width that they need."""


class Sheet(QTextEdit):
    def __init__(self, name: str) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False)
        self.setAccessibleName(name)
        self.setFrameShape(QTextEdit.Shape.NoFrame)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._blocks: Sequence[Passage | Grid] = ()

    def set_blocks(self, blocks: Sequence[Passage | Grid], *, keep_place: bool) -> None:
        if blocks != self._blocks:
            self._blocks = blocks
            self._write()
        if not keep_place:
            self.verticalScrollBar().setValue(0)

    def _write(self) -> None:
        scroll = self.verticalScrollBar().value()
        self.clear()
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for block in self._blocks:
            self._thin(cursor)
            if isinstance(block, Passage):
                self._write_passage(cursor, block)
            elif block.rows:
                self._write_grid(cursor, block)
            cursor.movePosition(QTextCursor.MoveOperation.End)
        self._thin(cursor)
        cursor.endEditBlock()
        # The text pushed the caret to its end, and Qt scrolls to the caret when the page is first shown.
        self.moveCursor(QTextCursor.MoveOperation.Start)
        self.verticalScrollBar().setValue(scroll)

    @staticmethod
    def _thin(cursor: QTextCursor) -> None:
        """Qt keeps an empty line around each table. Asking for `childFrames` would leak their wrappers."""
        thin = QTextBlockFormat()
        thin.setLineHeight(0, QTextBlockFormat.LineHeightTypes.FixedHeight.value)
        cursor.setBlockFormat(thin)

    def _write_passage(self, cursor: QTextCursor, passage: Passage) -> None:
        box = QTextTableFormat()
        box.setBorder(0)
        box.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_None)
        box.setCellSpacing(0)
        box.setCellPadding(6 if passage.wash else 4)
        box.setWidth(QTextLength(QTextLength.Type.PercentageLength, 100))
        box.setBottomMargin(4 if passage.wash else 0)
        cell = cursor.insertTable(1, 1, box).cellAt(0, 0)
        if passage.wash:
            look = cell.format()
            look.setBackground(theme.color(passage.wash))
            cell.setFormat(look)
        self._put(cell.firstCursorPosition(), passage.pieces)

    def _write_grid(self, cursor: QTextCursor, grid: Grid) -> None:
        shape = QTextTableFormat()
        shape.setBorder(0)
        shape.setCellPadding(4)
        if grid.label_percent:
            shares = grid.label_percent, 100 - grid.label_percent
            shape.setColumnWidthConstraints(
                [QTextLength(QTextLength.Type.PercentageLength, n) for n in shares]
            )
        table = cursor.insertTable(len(grid.rows), 2, shape)
        for row, (label, value) in enumerate(grid.rows):
            self._put(
                table.cellAt(row, 0).firstCursorPosition(), [Text(label.replace(" ", "\u00a0"), "muted")]
            )
            self._put(table.cellAt(row, 1).firstCursorPosition(), value)

    def _put(self, cursor: QTextCursor, pieces: Sequence[Text]) -> None:
        for piece in pieces:
            look = QTextCharFormat()
            look.setFont(font_for(piece.face, self.font()))
            look.setForeground(theme.color(piece.tint))
            cursor.insertText(piece.text, look)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._write()
