"""What the window says about a child process."""

from pathlib import Path

from peteos.debug import Command, Notice
from peteos.debug.attach import HostEnded, RunProgram
from peteos.events import Event, RunStarted
from workbench.actions.shell import Shell
from workbench.state import Selection
from workbench.widgets.listen import listen


class _Program:
    def __init__(self, shell: Shell) -> None:
        self._window = window = shell.window
        self._workspace = workspace = shell.workspace
        self._title = window.windowTitle()
        self._name = ""
        self._followed = Selection()
        self._ended = shell.add_banner("Program ended", "info")
        self._failed = shell.add_banner("Program failed", "error")
        listen(window, workspace.answered, self._note_start)
        listen(window, workspace.notices, self._note_end)
        listen(window, workspace.events, self._follow)

    def _note_start(self, command: Command, _: object) -> None:
        if isinstance(command, RunProgram):
            self._name = Path(command.name).name
            self._window.setWindowTitle(f"{self._name} (running) – {self._title}")

    def _note_end(self, notice: Notice) -> None:
        if isinstance(notice, HostEnded):
            more = "Its runs stay here, and what it printed is in the Console."
            if self._name:
                self._window.setWindowTitle(f"{self._name} (ended) – {self._title}")
            else:
                more = "Its objects are gone and its runs stay. Open a target to go on."
            self._name = ""
            (self._failed if notice.code else self._ended).show_text(f"{notice.message} {more}")

    def _follow(self, events: list[Event]) -> None:
        """Show the program's latest run, until the user picks an object or a run."""
        now = self._workspace.selection
        if self._name and (not (now.object or now.run) or now == self._followed):
            starts = [event for event in events if isinstance(event, RunStarted) and not event.parent_run]
            if starts:
                owner, run = starts[-1].object, starts[-1].run
                self._followed = Selection(class_id=self._workspace.class_id_of(owner), object=owner, run=run)
                self._workspace.select(self._followed)


install = _Program
