"""One line of plain text in several colours, cut with an ellipsis where it does not fit."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFont, QFontInfo, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from workbench import theme
from workbench.widgets.format import dotted, one_line, plain_tip

Face = Literal["plain", "bold", "italic", "small", "mono", "mono bold"]
_GAP = 8


class Text(NamedTuple):
    text: str
    tint: str = "text"
    face: Face = "plain"


def font_for(face: Face, base: QFont) -> QFont:
    font = theme.mono_font() if face.startswith("mono") else QFont(base)
    scale = 0.9 if face == "small" else 0.96 if face.startswith("mono") else 1
    font.setPointSizeF(QFontInfo(base).pointSizeF() * scale)
    font.setBold(face.endswith("bold"))
    font.setItalic(face == "italic")
    return font


def paint_line(
    painter: QPainter, rect: QRect, base: QFont, left: Sequence[Text], right: Sequence[Text] = ()
) -> None:
    """The left side's first piece comes first, then the right side; the rest takes what room is left."""

    def width(piece: Text) -> int:
        return QFontMetrics(font_for(piece.face, base)).horizontalAdvance(piece.text) + 1

    def draw(piece: Text, x: int, room: int) -> None:
        painter.setFont(font_for(piece.face, base))
        painter.setPen(theme.color(piece.tint))
        text = painter.fontMetrics().elidedText(piece.text, Qt.TextElideMode.ElideRight, room)
        painter.drawText(x, baseline, text)

    left, right = (
        [piece._replace(text=one_line(piece.text, 300)) for piece in side if piece.text]
        for side in (left, right)
    )
    metrics = QFontMetrics(base)
    baseline = rect.top() + (rect.height() - metrics.height()) // 2 + metrics.ascent()
    start, end = rect.left(), rect.right() + 1
    reserved = start + (min(width(left[0]), rect.width() * 2 // 3) + _GAP if left else 0)
    for piece in reversed(right):
        if end - (needed := width(piece)) >= reserved:
            draw(piece, end - needed, needed)
            end -= needed + _GAP
    for piece in left:
        if end - start >= min(needed := width(piece), 4 * _GAP):
            draw(piece, start, end - start)
        start += needed + _GAP


class Line(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._left: Sequence[Text] = ()
        self._right: Sequence[Text] = ()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def set_text(self, left: Sequence[Text], right: Sequence[Text] = ()) -> None:
        if (left, right) != (self._left, self._right):
            self._left, self._right = left, right
            self.setAccessibleName(self.text())
            self.setToolTip(plain_tip(self.text()))
            self.update()

    def text(self) -> str:
        return dotted(*(piece.text for piece in (*self._left, *self._right)))

    def sizeHint(self) -> QSize:
        return QSize(100, self.fontMetrics().height() + 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            paint_line(painter, self.rect(), self.font(), self._left, self._right)
