"""The toolbar's count of the selected run's tokens."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QSizePolicy

from workbench.actions.shell import Shell
from workbench.state import Selection
from workbench.state.usage import RunUsage
from workbench.widgets.format import counted, tokens
from workbench.widgets.listen import listen


class _Tokens:
    def __init__(self, shell: Shell) -> None:
        self._trace = shell.workspace.trace
        self._usage: RunUsage | None = None
        self._label = QLabel(alignment=Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._label.setAccessibleName("Tokens")
        self._label.setToolTip("The selected run, with its sub-agents")
        self._label.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        shell.toolbar.addWidget(self._label)
        listen(shell.window, shell.workspace.selection_changed, self._select)
        listen(shell.window, shell.workspace.stored, self._show)
        self._select(shell.workspace.selection)

    def _select(self, selection: Selection) -> None:
        if not self._usage or self._usage.run != selection.run:
            self._usage = RunUsage(self._trace, selection.run) if selection.run else None
            self._show()

    def _show(self) -> None:
        parts = []
        if usage := self._usage:
            usage.refresh()
            parts.append(counted(usage.requests, "request"))
            # Some servers report no usage, and that is not the same as none used.
            if usage.input_tokens or usage.output_tokens:
                parts.append(f"{tokens(usage.input_tokens)} tokens in, {tokens(usage.output_tokens)} out")
        self._label.setText(" · ".join(parts))


install = _Tokens
