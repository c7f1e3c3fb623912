"""A bar for each variant and figure, with a mark for each trial."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from peteos.debug import Figures
from workbench import theme
from workbench.panels.compare.figures import METRICS, letter, mean_of, rate_of
from workbench.widgets.line import Text, paint_line

_TINTS = ("accent", "approval", "tool", "lock", "model", "queue")
_MARGIN, _LETTERS, _GAP, _BAR = 10, 22, 16, 12


class TrialsPlot(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Plot of the trials")
        self.setToolTip("Bars are means, and ticks are trials. The line on a pass rate is its 95% interval.")
        self.groups: list[Figures] = []

    def show_figures(self, groups: list[Figures]) -> None:
        self.groups = groups
        self.setMinimumHeight(self.sizeHint().height())
        self.update()

    def _row_height(self) -> int:
        return self.fontMetrics().height() + _BAR + 10

    def sizeHint(self) -> QSize:
        return QSize(300, 2 * _MARGIN + self.fontMetrics().height() + len(self.groups) * self._row_height())

    def bar_rect(self, variant: int, column: int) -> QRect:
        """The whole track, of which the bar takes a share."""
        width = (self.width() - _MARGIN - _LETTERS) // (1 + len(METRICS))
        top = _MARGIN + self.fontMetrics().height() + (variant + 1) * self._row_height() - _BAR - 2
        return QRect(_MARGIN + _LETTERS + column * width, top, width - _GAP, _BAR)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.color("base"))
            for column, title in enumerate(["Pass rate", *(title for title, _ in METRICS.values())]):
                track = self.bar_rect(0, column)
                self._write(painter, track.left(), _MARGIN, track.width(), Text(title, "muted", "bold"))
            for variant, figures in enumerate(self.groups):
                track, name = self.bar_rect(variant, 0), Text(letter(variant), self._tint(variant), "bold")
                self._write(painter, _MARGIN, track.top() - 4, _LETTERS, name)
                self._bar(painter, variant, 0, figures.pass_rate, rate_of(figures))
                if interval := figures.interval:
                    low, high = self._ticks(painter, track, list(interval))
                    painter.drawLine(low, track.center().y(), high, track.center().y())
            for column, metric in enumerate(METRICS, 1):
                self._column(painter, column, metric)

    def _column(self, painter: QPainter, column: int, metric: str) -> None:
        known = [[value for value in group.values[metric] if value is not None] for group in self.groups]
        most = max((max(values, default=0) for values in known), default=0) or 1
        for variant, (figures, values) in enumerate(zip(self.groups, known, strict=True)):
            mean = figures.mean(metric)
            self._bar(painter, variant, column, mean and mean / most, mean_of(figures, metric))
            self._ticks(painter, self.bar_rect(variant, column), [value / most for value in values])

    def _tint(self, variant: int) -> str:
        return _TINTS[variant % len(_TINTS)]

    def _write(self, painter: QPainter, x: int, y: int, width: int, text: Text) -> None:
        paint_line(painter, QRect(x, y, width, self.fontMetrics().height()), self.font(), [text])

    def _bar(self, painter: QPainter, variant: int, column: int, share: float | None, label: str) -> None:
        track = self.bar_rect(variant, column)
        text = Text(label, "muted" if share is None else "text", "small")
        self._write(painter, track.left(), track.top() - self.fontMetrics().height() - 1, track.width(), text)
        if share is None:
            painter.setPen(theme.color("border"))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(track.adjusted(0, 0, -1, -1))
            return
        ink = theme.color(self._tint(variant))
        ink.setAlpha(170)
        painter.fillRect(track, theme.color("hover"))
        painter.fillRect(QRect(track.left(), track.top(), round(share * track.width()), _BAR), ink)

    def _ticks(self, painter: QPainter, track: QRect, shares: list[float]) -> list[int]:
        places = [track.left() + round(share * (track.width() - 1)) for share in shares]
        painter.setPen(theme.color("text"))
        for x in set(places):
            painter.drawLine(x, track.top() + 2, x, track.bottom() - 2)
        return places
