"""The list of breakpoints."""

from msgspec.structs import replace
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QTreeWidgetItem

from peteos.debug import Breakpoint
from workbench import theme
from workbench.panels.debugging.breakpoint_dialog import BreakpointDialog
from workbench.state import Workspace
from workbench.state.breakpoints import WHEN, breakpoints_of
from workbench.widgets.buttons import flat_button
from workbench.widgets.listen import listen
from workbench.widgets.table import TablePanel, id_of, table_row

_HINT = "No breakpoints. Add one here, or select a call in the conversation and press F9."
_CONDITION = 3


class BreakpointsPanel(TablePanel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Breakpoints", {"When": 30, "Where": 38, "Hits": 7, "Condition": 20}, _HINT)
        self._workspace = workspace
        self._breakpoints = breakpoints = breakpoints_of(workspace)
        self.add_button = flat_button("Add…", "add")
        self.edit_button = flat_button("Edit…", "edit")
        self.remove_button = flat_button("Remove", "close")
        self.clear_button = flat_button("Remove all", "clear")
        for button in (self.add_button, self.edit_button, self.remove_button, self.clear_button):
            self.bar.addWidget(button)
        self.bar.insertStretch(3)
        self.add_button.clicked.connect(self.add)
        self.edit_button.clicked.connect(self._edit)
        self.remove_button.clicked.connect(lambda: breakpoints.remove([self.chosen]))
        self.clear_button.clicked.connect(lambda: breakpoints.remove(breakpoints.all))
        self.table.itemActivated.connect(self._edit)
        self.table.itemChanged.connect(self._ticked)
        self.table.itemSelectionChanged.connect(self._enable)
        listen(self, breakpoints.changed, self._show)
        self._show()

    def add(self) -> None:
        start = self._breakpoints.at_selection() or Breakpoint("before_tool")
        BreakpointDialog(self._workspace, replace(start, when="before_tool"), self).show()

    def _edit(self) -> None:
        if chosen := self._breakpoints.all.get(self.chosen):
            BreakpointDialog(self._workspace, chosen, self).show()

    def _ticked(self, item: QTreeWidgetItem) -> None:
        ticked = replace(
            self._breakpoints.all[id_of(item)], enabled=item.checkState(0) == Qt.CheckState.Checked
        )
        # Later, because the list is made again and Qt is still using this row.
        QTimer.singleShot(0, self, lambda: self._breakpoints.put(ticked))

    def _show(self) -> None:
        self.fill([self._row(each) for each in self._breakpoints.all.values()])
        self._enable()

    def _row(self, breakpoint: Breakpoint) -> QTreeWidgetItem:
        state, id = self._breakpoints, breakpoint.id
        condition = state.problems.get(id, breakpoint.condition)
        row = table_row(
            id, [WHEN[breakpoint.when], state.where(breakpoint), f"{state.hits[id]:,}", condition]
        )
        row.setCheckState(0, Qt.CheckState.Checked if breakpoint.enabled else Qt.CheckState.Unchecked)
        row.setIcon(0, theme.icon("breakpoint", "error" if breakpoint.enabled else "faint"))
        if id in state.problems:
            row.setIcon(_CONDITION, theme.icon("error", "error"))
        else:
            row.setFont(_CONDITION, theme.mono_font())
        return row

    def _enable(self) -> None:
        self.edit_button.setEnabled(bool(self.chosen))
        self.remove_button.setEnabled(bool(self.chosen))
        self.clear_button.setEnabled(bool(self._breakpoints.all))
