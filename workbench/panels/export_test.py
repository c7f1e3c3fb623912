"""Shows which tools a test of a run will really call, and lets the user replay any instead."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QHeaderView,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from peteos.trace import ReplayPlan
from workbench import theme
from workbench.widgets.banner import Banner
from workbench.widgets.dialogs import OkCancel, TransientDialog
from workbench.widgets.format import counted, one_line
from workbench.widgets.labels import embolden, plain_label
from workbench.widgets.layouts import vbox

_ADVICE = (
    "The test makes the object anew and plays the model's replies again. A ticked tool really runs, with "
    "no approval asked, and its results are checked. Untick it to replay its recorded results instead."
)


class ExportTestDialog(TransientDialog):
    """`whole` has the object's earlier runs too, and `alone` does not."""

    def __init__(self, parent: QWidget, whole: ReplayPlan, alone: ReplayPlan) -> None:
        super().__init__(parent, "Export as test")
        self.resize(680, 420)
        self._whole, self._alone = whole, alone
        self._choices: dict[str, bool] = {}
        """Whether to run each tool that the user has switched."""

        title = embolden(plain_label(one_line(f"{whole.run.name}: {whole.run.preview}", 160), wrap=True))
        self.tools = QTreeWidget()
        self.tools.setAccessibleName("Tools of the test")
        self.tools.setHeaderLabels(["Tool", "Calls", "In the test"])
        self.tools.setRootIsDecorated(False)
        self.tools.setUniformRowHeights(True)
        header = self.tools.header()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.tools.itemChanged.connect(self._switched)
        self.earlier = QCheckBox(f"First play this object's {counted(whole.earlier, 'earlier run')}")
        self.earlier.setToolTip("They left the object in the state that this run found")
        self.earlier.setChecked(True)
        self.earlier.toggled.connect(self._fill)
        self.notes = Banner("Left to do", "warning")
        self.notes.dismiss_button.hide()
        self.summary = plain_label(wrap=True)
        buttons = OkCancel(self, "Save…")

        advice = plain_label(_ADVICE, wrap=True, muted=True)
        vbox(title, advice, self.tools, self.earlier, self.notes, self.summary, buttons, on=self)
        self.earlier.setVisible(bool(whole.earlier))
        self._fill()

    @property
    def plan(self) -> ReplayPlan:
        return self._whole if self.earlier.isChecked() else self._alone

    @property
    def replayed(self) -> set[str]:
        """Those with a reason to be replayed, unless the user has switched them."""
        tools = self.plan.tools.items()
        return {name for name, tool in tools if not self._choices.get(name, not tool.reason)}

    def _fill(self) -> None:
        self.tools.clear()
        self.tools.addTopLevelItems(
            [QTreeWidgetItem([name, f"{tool.calls:,}"]) for name, tool in self.plan.tools.items()]
        )
        self.notes.show_or_hide("\n".join(self.plan.notes))
        self._describe()

    def _switched(self, item: QTreeWidgetItem) -> None:
        self._choices[item.text(0)] = item.checkState(0) == Qt.CheckState.Checked
        self._describe()

    def _describe(self) -> None:
        plan, replayed = self.plan, self.replayed
        running = set(plan.running(replayed))
        with QSignalBlocker(self.tools):
            for row, tool in enumerate(plan.tools.values()):
                item = self.tools.topLevelItem(row)
                assert item
                ticked = tool.name not in replayed
                what = "Really runs" if ticked else "Replays its results"
                if ticked and tool.name not in running:
                    what = "Not reached: its caller is replayed"
                item.setCheckState(0, Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
                item.setText(2, f"{what} ({tool.reason})" if tool.reason else what)
                item.setForeground(2, theme.color("text" if tool.name in running else "muted"))
        self.summary.setText(
            f"{counted(len(running), 'tool')} will really run. Denied calls stay denied."
            if running
            else "No tool will really run, so the test cannot notice a change in what one does."
        )
