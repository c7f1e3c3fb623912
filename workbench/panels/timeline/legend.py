"""Says what the timeline's colours mean."""

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from workbench import theme

_ENTRIES = {
    "muted": "Run",
    "model": "Model",
    "tool": "Tool",
    "approval": "Approval",
    "lock": "Lock",
    "pause": "Paused",
    "queue": "Queued → delivered",
    "error": "Failed or denied",
}
_SWATCH = 15
_GAP = 12


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Legend")
        self.setAccessibleDescription(", ".join(_ENTRIES.values()))

    def sizeHint(self) -> QSize:
        return QSize(sum(map(self._width, _ENTRIES.values())), self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            x, middle = 0, self.height() // 2
            for name, text in _ENTRIES.items():
                width = self._width(text)
                if x + width - _GAP > self.width():
                    break
                height = {"muted": 4, "queue": 2}.get(name, 10)
                painter.fillRect(x, middle - height // 2, 10, height, theme.color(name))
                if name == "queue":
                    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                    painter.setPen(Qt.PenStyle.NoPen)
                    painter.setBrush(theme.color(name))
                    painter.drawEllipse(QPoint(x + 3, middle), 3, 3)
                painter.setPen(theme.color("muted"))
                painter.drawText(
                    QRect(x + _SWATCH, 0, width, self.height()), Qt.AlignmentFlag.AlignVCenter, text
                )
                x += width

    def _width(self, text: str) -> int:
        return _SWATCH + self.fontMetrics().horizontalAdvance(text) + _GAP
