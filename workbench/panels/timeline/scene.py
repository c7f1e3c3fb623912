"""One frame of the timeline: laid out once, then used both to paint and to find what is under the mouse."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QPainter, QPen, QStaticText

from workbench import theme
from workbench.state.timeline import FAILED, KINDS, ROW_GAP, STOPPED, Row, Spot, Timeline
from workbench.state.timeline_layout import Bars, lay_out, pixels
from workbench.state.timeline_view import Viewport
from workbench.widgets.format import one_line

_LABELLED_WIDTH = 40
_LABEL_PADDING = 4
_MOST_QUEUE_MARKS = 60


class Hit(NamedTuple):
    """A bar, which stands for `spans` spans from `spot` on."""

    spot: Spot
    spans: int


@lru_cache(maxsize=2048)
def _label(text: str, room: int, font: QFont) -> QStaticText:
    label = QStaticText(QFontMetrics(font).elidedText(one_line(text), Qt.TextElideMode.ElideRight, room))
    label.setTextFormat(Qt.TextFormat.PlainText)
    return label


def _tone_colors() -> list[QColor]:
    colors = [theme.color("muted")] * (STOPPED + len(KINDS))
    colors[1 : len(KINDS)] = map(theme.color, KINDS[1:])
    colors[FAILED : FAILED + len(KINDS)] = [theme.color("error")] * len(KINDS)
    # The denied call is red, and the wait for that answer is still approval time.
    colors[FAILED + KINDS.index("approval")] = theme.color("approval")
    return colors


class Scene:
    """Its x counts from the left of the plot, and its y from the top of the first lane."""

    def __init__(self, timeline: Timeline, view: Viewport, top: int, bottom: int) -> None:
        self._width = view.width
        self._rows: dict[Row, tuple[int, Bars]] = {
            row: (lane.top + row.top, bars)
            for lane in timeline.lanes_between(top, bottom)
            for row in lane.rows_between(top, bottom)
            if (bars := lay_out(row, view, timeline.open_end(row)))
        }
        self._open = {row: len(row) for row in self._rows if row.numbers[-1] in timeline.open}

    def hit(self, x: float, y: float) -> Hit | None:
        for row, (top, bars) in self._rows.items():
            if top - ROW_GAP <= y < top + row.height + ROW_GAP / 2 and (i := bars.at(x)) is not None:
                return Hit(Spot(row, int(bars.first[i])), int(bars.stop[i] - bars.first[i]))
        return None

    def rect(self, spot: Spot) -> QRect | None:
        """The bar that stands for a span, if it is in view."""
        if spot.row not in self._rows:
            return None
        top, bars = self._rows[spot.row]
        i = bars.holding(spot.at)
        if i is None:
            return None
        return QRect(int(bars.left[i]), top, int(bars.right[i] - bars.left[i]), spot.row.height)

    def paint(self, painter: QPainter) -> None:
        colors = _tone_colors()
        table = np.array([color.rgba() for color in colors], np.uint32)
        painter.setPen(theme.color("base"))
        for row, (top, bars) in self._rows.items():
            # A pixel is left free after a single span, to part it from the next. Folds run together.
            right = bars.right - (bars.stop - bars.first == 1)
            line = pixels(bars.left, right, table[bars.tones], self._width)
            if row.track == "queue":
                self._band(painter, line, top + row.height // 2 - 1, 2)
                self._queue_marks(painter, row, top, bars, colors)
                continue
            self._band(painter, line, top, row.height)
            if row.failures:
                hidden = bars.failed & (bars.stop - bars.first > 1)
                marks = pixels(bars.left, right, hidden * table[FAILED], self._width)
                self._band(painter, marks, top - 1, row.height // 2 + 2)
            if row.track != "run":
                self._labels(painter, row, top, bars)

    def highlight(self, painter: QPainter, spot: Spot) -> None:
        """Mark the selected span. A run is too thin for an outline, and takes the accent unless it failed."""
        if spot.row.track != "run":
            self.outline(painter, spot, 2)
        elif rect := self.rect(spot):
            failed = spot.row.tones[spot.at] == FAILED
            painter.fillRect(rect.adjusted(0, -1, -1, 0), theme.color("error" if failed else "accent"))

    def outline(self, painter: QPainter, spot: Spot, width: int) -> None:
        if rect := self.rect(spot):
            painter.setPen(QPen(theme.color("text"), width, j=Qt.PenJoinStyle.MiterJoin))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(rect.adjusted(-1, -1, width - 2, width - 1))

    def _band(self, painter: QPainter, line: bytes, top: int, height: int) -> None:
        image = QImage(line, self._width, 1, QImage.Format.Format_ARGB32_Premultiplied)
        painter.drawImage(QRect(0, top, self._width, height), image)

    def _labels(self, painter: QPainter, row: Row, top: int, bars: Bars) -> None:
        left = np.maximum(bars.left, 0)
        widths = np.minimum(bars.right, self._width) - left
        wide = widths >= _LABELLED_WIDTH
        font = painter.font()
        y = top + (row.height - painter.fontMetrics().height()) // 2
        for x, width, stop in zip(*(part[wide].tolist() for part in (left, widths, bars.stop)), strict=True):
            # Coarse widths let frames share their labels.
            room = min(width - 2 * _LABEL_PADDING, 400) // 8 * 8
            painter.drawStaticText(x + _LABEL_PADDING, y, _label(row.labels[stop - 1], room, font))

    def _queue_marks(self, painter: QPainter, row: Row, top: int, bars: Bars, colors: list[QColor]) -> None:
        """A dot where a message was queued, and an arrowhead where it was drained."""
        if len(bars.left) > _MOST_QUEUE_MARKS:
            return
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        y = top + row.height // 2
        parts = (part.tolist() for part in (bars.left, bars.right, bars.stop, bars.tones))
        for left, right, stop, tone in zip(*parts, strict=True):
            painter.setBrush(colors[tone])
            painter.drawEllipse(QPointF(left + 1, y), 3.5, 3.5)
            if tone >= STOPPED:
                painter.drawRect(QRectF(right - 2, y - 4, 2, 8))
            elif self._open.get(row) != stop:
                tip = max(right, left + 10)
                painter.drawPolygon([QPoint(tip, y), QPoint(tip - 7, y - 4), QPoint(tip - 7, y + 4)])
        painter.restore()
