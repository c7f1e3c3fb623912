"""A line to type in, which remembers what was entered."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

ANY_LENGTH = 2**31 - 1
"""For `maxLength`. By default a line drops what is pasted past 32,767 characters, and says nothing."""
_KEPT = 500
_STEPS: dict[int, int] = {Qt.Key.Key_Up: -1, Qt.Key.Key_Down: 1}


class HistoryLine(QLineEdit):
    entered = Signal(str)

    def __init__(self) -> None:
        super().__init__(maxLength=ANY_LENGTH)
        self._lines = [""]
        """The last is the draft."""
        self._at = 0
        self.returnPressed.connect(self._enter)

    def _enter(self) -> None:
        if (text := self.text()).strip():
            self._lines = [*self._lines[-_KEPT:-1], text, ""]
            self._at = len(self._lines) - 1
            self.clear()
            self.entered.emit(text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if step := _STEPS.get(event.key()):
            if self._at == len(self._lines) - 1:
                self._lines[-1] = self.text()
            self._at = min(max(self._at + step, 0), len(self._lines) - 1)
            self.setText(self._lines[self._at])
        else:
            super().keyPressEvent(event)
