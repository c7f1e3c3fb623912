"""Answering as the model: its dialog, the way back to it, and the offer when there is no backend."""

from workbench import theme
from workbench.actions.shell import Shell
from workbench.panels.answer import AnswerDialog
from workbench.widgets.buttons import flat_button
from workbench.widgets.listen import listen

_OFFER = "No backend is configured. Send a prompt anyway, and answer as the model yourself."


class _Answering:
    def __init__(self, shell: Shell) -> None:
        self._workspace = workspace = shell.workspace
        self._dialog = AnswerDialog(workspace, shell.window)
        self._action = shell.add_action(
            "Run",
            "&Write the reply…",
            self._dialog.bring_up,
            keys=["Ctrl+Shift+M"],
            icon=theme.icon("edit", "model"),
            tip="A run is waiting for you to answer as the model",
            toolbar=True,
        )
        self._action.setIconText("Reply")  # The whole name would push the note on the model out of the bar.
        self._action.setVisible(False)
        self._offer = shell.add_banner("No backend", "info")
        self._offered = False
        add = flat_button("Add a backend…")
        add.clicked.connect(lambda: shell.actions["Backends"].trigger())
        self._offer.add_button(add)
        self._offer.copy_button.hide()
        self._dialog.waiting_changed.connect(self._on_waiting)
        self._dialog.selected.connect(lambda: shell.docks.show("Conversation"))
        listen(shell.window, workspace.models_changed, self._update_offer)
        listen(shell.window, workspace.imports_changed, self._update_offer)
        self._update_offer()

    def _on_waiting(self, count: int) -> None:
        self._action.setVisible(count > 0)
        self._offer.hide()

    def _update_offer(self) -> None:
        """Once it is dismissed, it comes back only after it has stopped applying."""
        workspace = self._workspace
        own = any(not info.default_model for info in workspace.classes)
        applies = own and workspace.models.no_backend and not workspace.model
        if applies and not self._offered:
            self._offer.show_text(_OFFER)
        elif not applies:
            self._offer.hide()
        self._offered = applies


install = _Answering
