"""A flat button for a panel's bar, and a filled one for its main action."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QPushButton, QToolButton

from workbench import theme


def flat_button(text: str = "", icon: str = "", tip: str = "", *, checkable: bool = False) -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setText(text)
    button.setToolTip(tip)
    button.setAccessibleName(text or tip)
    button.setCheckable(checkable)
    if icon:
        button.setIcon(theme.icon(icon))
    if icon and text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button


class PrimaryButton(QPushButton):
    def __init__(self, icon: str, text: str, padding: int = 5) -> None:
        super().__init__(text)
        self._icon, self._padding = icon, padding
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)

    def sizeHint(self) -> QSize:
        text = self.fontMetrics().size(0, self.text())
        return QSize(text.width() + 26 + 4 * self._padding, max(text.height(), 16) + 2 * self._padding)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        fill, ink = ("accent", "base") if self.isEnabled() else ("border", "muted")
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(
                theme.color(fill).darker(120 if self.isDown() else 108 if self.underMouse() else 100)
            )
            painter.drawRoundedRect(self.rect(), 5, 5)
            painter.setPen(theme.color(ink))
            if self.hasFocus():
                painter.drawRoundedRect(self.rect().adjusted(2, 2, -2, -2), 4, 4)
            left = 2 * self._padding
            theme.icon(self._icon, ink).paint(painter, QRect(left, (self.height() - 16) // 2, 16, 16))
            painter.drawText(
                self.rect().adjusted(left + 22, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, self.text()
            )
