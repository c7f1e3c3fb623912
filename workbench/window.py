"""The main window. A new panel is a line in DOCKS, and a new group of commands a line in FEATURES."""

from collections.abc import Callable

from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow

from workbench import theme
from workbench.actions import (
    Shell,
    about,
    answering,
    appearance,
    attaching,
    backends,
    breakpoints,
    comparing,
    console,
    exporting,
    files,
    finding,
    forking,
    instances,
    keys,
    layout,
    library,
    models,
    notices,
    project_python,
    reloading,
    roles,
    running,
    stepping,
    usage,
)
from workbench.panels.approval import ApprovalDialog
from workbench.panels.classes import ClassesPanel
from workbench.panels.compare import ComparePanel
from workbench.panels.console import ConsolePanel
from workbench.panels.conversation import ConversationPanel
from workbench.panels.debugging import BreakpointsPanel, QueuePanel
from workbench.panels.inspector import InspectorPanel
from workbench.panels.objects import ObjectsPanel
from workbench.panels.role import RolePanel
from workbench.panels.runs import RunsPanel
from workbench.panels.search import SearchPanel
from workbench.panels.timeline import TimelinePanel
from workbench.state import Workspace
from workbench.widgets.docks import BOTTOM, CENTRE, LEFT, RIGHT, Dock, Docks
from workbench.widgets.highlight import prepare_python
from workbench.widgets.listen import listen

_SIZE = QSize(1440, 900)
_FRAME = QSize(8, 40)

DOCKS = [
    Dock("Classes", ClassesPanel, LEFT, height=0.27),
    Dock("Objects", ObjectsPanel, LEFT, height=0.23),
    Dock("Runs", RunsPanel, LEFT, height=0.21),
    Dock("Conversation", ConversationPanel, CENTRE),
    Dock("Inspector", InspectorPanel, RIGHT, height=0.71),
    Dock("Timeline", TimelinePanel, BOTTOM, height=0.29),
    Dock("Console", ConsolePanel, BOTTOM, behind="Timeline"),
    Dock("Role", RolePanel, CENTRE, wide=True),
    Dock("Breakpoints", BreakpointsPanel, BOTTOM, behind="Timeline"),
    Dock("Queue", QueuePanel, BOTTOM, behind="Timeline"),
    Dock("Search", SearchPanel, BOTTOM, behind="Timeline"),
    Dock("Compare", ComparePanel, CENTRE, wide=True),
]

# Menus and the toolbar fill in this order.
FEATURES: list[Callable[[Shell], object]] = [
    files.install,
    reloading.install,
    library.install,
    exporting.install,
    running.install,
    stepping.install,
    breakpoints.install,
    forking.install,
    comparing.install,
    roles.install,
    instances.install,
    models.install,
    backends.install,
    answering.install,
    usage.install,
    notices.install,
    attaching.install,
    project_python.install,
    console.install,
    finding.install,
    layout.install,
    appearance.install,
    keys.install,
    about.install,
]


class MainWindow(QMainWindow):
    def __init__(self, workspace: Workspace, settings: QSettings) -> None:
        super().__init__()
        # Styling widgets as they are made is much quicker than restyling them.
        appearance.apply_saved(settings)
        self.setWindowTitle("peteos workbench")
        self.setWindowIcon(theme.icon("app", "accent"))
        # Fixed, so that no panel's contents can push the window off a small screen.
        self.setMinimumSize(760, 520)
        self.resize(_SIZE.boundedTo(self.screen().availableSize() - _FRAME))
        self.workspace = workspace
        self.docks = Docks(self, workspace, DOCKS)
        self.shell = Shell(self, workspace, settings, self.docks)
        self.approval = ApprovalDialog(workspace, self)
        self.approval.selected.connect(self._show_call)
        listen(self, workspace.models_changed, prepare_python)  # Ahead of a first run.
        # What `install` returns is kept, so that a feature's object lives as long as the window.
        self._features = [install(self.shell) for install in FEATURES]
        self.docks.panels["Conversation"].setFocus()

    def _show_call(self) -> None:
        self.docks.show("Conversation")
        self.docks.show("Inspector")

    def focusNextPrevChild(self, forward: bool) -> bool:
        stops, now = self.docks.tab_stops(), self.focusWidget()
        if now not in stops:
            return super().focusNextPrevChild(forward)
        reason = Qt.FocusReason.TabFocusReason if forward else Qt.FocusReason.BacktabFocusReason
        stops[(stops.index(now) + (1 if forward else -1)) % len(stops)].setFocus(reason)
        return True

    def closeEvent(self, event: QCloseEvent) -> None:
        self.shell.closing.emit()
        super().closeEvent(event)
