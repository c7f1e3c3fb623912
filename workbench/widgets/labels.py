"""Labels that never take their text for HTML."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QLabel


def plain_label(text: str = "", *, wrap: bool = False, muted: bool = False, tint: str = "") -> QLabel:
    """`tint` is error, warning, approval or model, and follows the theme."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    if wrap:
        label.setMinimumWidth(1)  # One long word must not widen the window.
    if muted:
        label.setForegroundRole(QPalette.ColorRole.PlaceholderText)
    if tint:
        label.setProperty("tint", tint)
    return label


def embolden(label: QLabel, scale: float = 1) -> QLabel:
    font = label.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setBold(True)
    label.setFont(font)
    return label
