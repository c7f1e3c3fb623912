"""Reloading targets, and the offer to do so when their files change."""

from pathlib import Path

from peteos.debug import FilesChanged, Notice
from workbench import theme
from workbench.actions.shell import Shell
from workbench.panels.classes import ClassesPanel
from workbench.widgets.buttons import flat_button
from workbench.widgets.listen import listen

_NAMED_FILES = 3


class _Reloading:
    def __init__(self, shell: Shell) -> None:
        self._workspace = workspace = shell.workspace
        self._classes = shell.panel(ClassesPanel)
        self._changed: list[str] = []
        action = shell.add_action(
            "File",
            "Re&load",
            self._reload,
            keys=["Ctrl+Shift+R"],
            icon=theme.icon("refresh"),
            tip="New instances get the new code, and existing ones keep theirs",
        )
        action.setEnabled(bool(workspace.imports))
        self._banner = shell.add_banner("Changed files", "info")
        button = flat_button("Reload", "refresh", action.toolTip())
        button.setAccessibleName("Reload changed files")
        button.clicked.connect(action.trigger)
        self._banner.add_button(button)
        listen(shell.window, workspace.notices, self._take)
        listen(shell.window, workspace.imports_changed, lambda: action.setEnabled(bool(workspace.imports)))

    def _reload(self) -> None:
        """What has changed, or else the target that is marked in Classes."""
        self._banner.hide()
        for target in self._changed or [self._classes.current_target()]:
            self._workspace.open_target(target, again=not self._changed)

    def _take(self, notice: Notice) -> None:
        if not isinstance(notice, FilesChanged):
            return
        self._changed = list(notice.files)
        files = list(dict.fromkeys(file for files in notice.files.values() for file in files))
        names = ", ".join(Path(file).name for file in files[:_NAMED_FILES])
        more = f" and {len(files) - _NAMED_FILES:,} more" if len(files) > _NAMED_FILES else ""
        if files:
            self._banner.show_text(f"{names}{more} changed on disk.", "\n".join(files) if more else "")
        else:
            self._banner.hide()


install = _Reloading
