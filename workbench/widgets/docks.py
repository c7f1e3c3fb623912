"""Arranges panels in a main window: one in the centre, and a dock for each of the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QFrame, QHBoxLayout, QLabel, QMainWindow, QVBoxLayout, QWidget

from workbench.state import Workspace
from workbench.widgets.buttons import icon_button

LEFT = Qt.DockWidgetArea.LeftDockWidgetArea
RIGHT = Qt.DockWidgetArea.RightDockWidgetArea
BOTTOM = Qt.DockWidgetArea.BottomDockWidgetArea
CENTRE = Qt.DockWidgetArea.NoDockWidgetArea

_WIDTH_SHARES = {LEFT: 0.21, RIGHT: 0.28}
_BOTTOM_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class Dock:
    """A panel and its default place. Saved layouts know it by `name`."""

    name: str
    build: Callable[[Workspace], QWidget]
    area: Qt.DockWidgetArea
    behind: str = ""
    """The name of an earlier dock, to share its place as a tab."""


class Docks:
    def __init__(self, window: QMainWindow, workspace: Workspace, places: Sequence[Dock]) -> None:
        self._window = window
        self._places = [place for place in places if place.area != CENTRE]
        self.panels = {place.name: place.build(workspace) for place in places}
        self.widgets = {place.name: self._dock(place.name) for place in self._places}
        centre = QWidget()
        column = QVBoxLayout(centre)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        self.above_centre = QVBoxLayout()
        column.addLayout(self.above_centre)
        for place in places:
            if place.area == CENTRE:
                column.addWidget(self.panels[place.name], 1)
        window.setCentralWidget(centre)
        window.setDockNestingEnabled(True)
        # The lists on the left need the height more than the timeline needs the width.
        window.setCorner(Qt.Corner.BottomLeftCorner, LEFT)

    def reset(self) -> None:
        """Put every dock in its default place."""
        window = self._window
        for dock in self.widgets.values():
            dock.setFloating(False)
            window.removeDockWidget(dock)
        fronts = [(place.area, self.widgets[place.name]) for place in self._places if not place.behind]
        for area, dock in fronts:
            window.addDockWidget(area, dock)
        for place in self._places:
            if place.behind:
                window.tabifyDockWidget(self.widgets[place.behind], self.widgets[place.name])
            self.widgets[place.name].show()
        for _, dock in fronts:
            dock.raise_()
        sides = [(area, dock) for area, dock in fronts if area != BOTTOM]
        widths = [int(window.width() * _WIDTH_SHARES[area]) for area, _ in sides]
        window.resizeDocks([dock for _, dock in sides], widths, Qt.Orientation.Horizontal)
        areas = [area for area, _ in fronts]
        shares = [_BOTTOM_SHARE if area == BOTTOM else 0.9 / areas.count(area) for area in areas]
        heights = [int(window.height() * share) for share in shares]
        window.resizeDocks([dock for _, dock in fronts], heights, Qt.Orientation.Vertical)

    def reveal(self, name: str) -> None:
        """Bring a panel into view and give it the keyboard."""
        if dock := self.widgets.get(name):
            dock.show()
            dock.raise_()
        panel = self.panels[name]
        panel.activateWindow()
        stops = (
            child
            for child in panel.findChildren(QWidget)
            if child.focusPolicy() & Qt.FocusPolicy.TabFocus and child.isVisible() and child.isEnabled()
        )
        (panel.focusProxy() or next(stops, panel)).setFocus()

    def _dock(self, name: str) -> QDockWidget:
        dock = QDockWidget(name, self._window)
        dock.setObjectName(name)
        dock.setWidget(self.panels[name])
        title = QFrame()
        title.setObjectName("dockTitle")
        row = QHBoxLayout(title)
        row.setContentsMargins(10, 2, 4, 2)
        row.addWidget(QLabel(name), 1)
        hide = icon_button("close", f"Hide {name}", dock.close, tint="muted", size=12)
        hide.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        row.addWidget(hide)
        dock.setTitleBarWidget(title)
        return dock
