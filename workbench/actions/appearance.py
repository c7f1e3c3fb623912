"""The choice between the system's theme, light and dark."""

from functools import partial

from PySide6.QtCore import QObject, QSettings, Qt
from PySide6.QtGui import QActionGroup
from PySide6.QtWidgets import QApplication

from workbench import theme
from workbench.actions.shell import Shell

_KEY = "appearance/theme"
_CHOICES = {
    "system": ("&System theme", Qt.ColorScheme.Unknown),
    "light": ("&Light theme", Qt.ColorScheme.Light),
    "dark": ("&Dark theme", Qt.ColorScheme.Dark),
}


def _saved(settings: QSettings) -> str:
    choice = str(settings.value(_KEY))
    return choice if choice in _CHOICES else "system"


def apply_saved(settings: QSettings) -> None:
    app, hints = QApplication.instance(), QApplication.styleHints()
    assert isinstance(app, QApplication)
    scheme = _CHOICES[_saved(settings)][1]
    # This reaches what the system draws, such as the title bar, though not on every platform.
    hints.setColorScheme(scheme)
    if scheme == Qt.ColorScheme.Unknown:
        scheme = hints.colorScheme()
    theme.apply(app, dark=scheme == Qt.ColorScheme.Dark)


class _Appearance(QObject):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell.window)
        self._settings = shell.settings
        shell.menus["View"].addSeparator()
        group = QActionGroup(self)
        for choice, (text, _) in _CHOICES.items():
            action = group.addAction(shell.add_action("View", text, partial(self._choose, choice)))
            action.setCheckable(True)
            action.setChecked(choice == _saved(shell.settings))
        # Queued, because Qt sets the system's palette only after it has sent this.
        changed = QApplication.styleHints().colorSchemeChanged
        changed.connect(self._apply, Qt.ConnectionType.QueuedConnection)

    def _choose(self, choice: str) -> None:
        self._settings.setValue(_KEY, choice)
        self._apply()

    def _apply(self) -> None:
        apply_saved(self._settings)


install = _Appearance
