"""A dismissible strip that shows a message as plain text."""

from PySide6.QtWidgets import QApplication, QFrame, QGridLayout, QPlainTextEdit, QToolButton

from workbench import theme


class Banner(QFrame):
    def __init__(self, name: str, kind: str = "error") -> None:
        """`kind` names the colour of its buttons: error or warning."""
        super().__init__()
        self.setAccessibleName(name)
        self._text = QPlainTextEdit(readOnly=True)
        self._text.setFont(theme.mono_font())
        self._text.setMaximumHeight(6 * self._text.fontMetrics().lineSpacing())
        self.copy_button = QToolButton(autoRaise=True)
        self.copy_button.setIcon(theme.icon("copy", kind))
        self.copy_button.clicked.connect(lambda: QApplication.clipboard().setText(self._text.toPlainText()))
        self.dismiss_button = QToolButton(autoRaise=True)
        self.dismiss_button.setIcon(theme.icon("close", kind))
        self.dismiss_button.clicked.connect(self.hide)
        layout = QGridLayout(self)
        layout.addWidget(self._text, 0, 0, 2, 1)
        for row, (button, label) in enumerate([(self.dismiss_button, "Dismiss"), (self.copy_button, "Copy")]):
            button.setToolTip(label)
            button.setAccessibleName(label)
            layout.addWidget(button, row, 1)
        self.hide()

    def show_text(self, text: str) -> None:
        self._text.setPlainText(text)
        self.show()
