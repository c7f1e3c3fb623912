"""File > Export, and Export as test. Each export reads the trace on a thread of its own."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog

from peteos.debug import Problem
from peteos.trace import ReplayPlan, Trace, TraceError, export, save_export
from workbench.actions.shell import Shell
from workbench.panels.export_test import ExportTestDialog
from workbench.widgets.buttons import flat_button
from workbench.widgets.dialogs import open_once
from workbench.widgets.listen import listen

_FOLDER_KEY = "export/folder"
_CLOSE_SECONDS = 0.5
# The label, the format, the suffix, and whether OTLP has content.
_KINDS = (
    ("&Markdown transcript", "markdown", "md", False),
    ("&JSON Lines", "jsonl", "jsonl", False),
    ("&OpenTelemetry spans", "otlp", "otlp.jsonl", False),
    ("OpenTelemetry spans with &content", "otlp", "otlp.jsonl", True),
)


class _Exporting(QObject):
    _ended = Signal(object)

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell.window)
        self._shell, self._workspace = shell, shell.workspace
        self._thread: threading.Thread | None = None
        self._cancelled = threading.Event()
        self._banner = shell.add_banner("Export", "info")
        self._cancel = flat_button("Cancel")
        self._cancel.clicked.connect(self._cancelled.set)
        self._banner.add_button(self._cancel)
        self._ended.connect(self._end, Qt.ConnectionType.QueuedConnection)

        shell.menus["File"].addSeparator()
        self._menu = shell.menus["File"].addMenu("&Export")
        self._menu.setObjectName("Export")
        self._one, self._all = self._menu.addMenu("&Selected run"), self._menu.addMenu("&All runs")
        for menu in (self._one, self._all):
            for kind in _KINDS:
                menu.addAction(f"{kind[0]}…", partial(self._export, menu is self._one, *kind))
        tip = "Write a pytest file that replays the selected run"
        self._test = shell.add_action("File", "Export as te&st…", self._plan_test, tip=tip)
        listen(shell.window, self._workspace.selection_changed, lambda _: self._enable())
        listen(shell.window, shell.closing, self._close)
        self._enable()

    def _enable(self) -> None:
        self._menu.setEnabled(self._thread is None)
        self._one.setEnabled(bool(self._workspace.selection.run))
        self._test.setEnabled(self._thread is None and self._one.isEnabled())

    def _plan_test(self) -> None:
        run, source = self._workspace.selection.run, self._workspace.trace.path

        def read() -> tuple[ReplayPlan, ReplayPlan, str]:
            with Trace(source) as trace:
                alone = ReplayPlan(trace, run, alone=True)
                try:
                    return ReplayPlan(trace, run), alone, ""
                except TraceError as error:
                    return alone, alone, f"The object's earlier runs are left out. {error}"

        self._start("Reading the run…", read, lambda plans: self._ask(*plans))

    def _ask(self, whole: ReplayPlan, alone: ReplayPlan, note: str) -> None:
        def save() -> None:
            plan, replayed = dialog.plan, dialog.replayed
            self._save("Python file", f"{plan.test_name}.py", lambda path: plan.source(replayed, path.parent))

        if self._cancelled.is_set():
            return
        if note:
            alone.notes.append(note)
        dialog = ExportTestDialog(self._shell.window, whole, alone)
        dialog.accepted.connect(save)
        dialog.open()

    def _export(self, one: bool, label: str, format: str, suffix: str, content: bool) -> None:
        run, source = self._workspace.selection.run if one else "", self._workspace.trace.path

        def pieces(_: Path) -> Iterator[str]:
            with Trace(source) as trace:
                yield from export(trace, format, run, content=content)

        self._save(label.replace("&", ""), f"{'run' if one else 'runs'}.{suffix}", pieces)

    def _save(self, kind: str, name: str, pieces: Callable[[Path], Iterable[str]]) -> None:
        def write(path: Path) -> Iterator[str]:
            for piece in pieces(path):
                if self._cancelled.is_set():
                    raise CancelledError
                yield piece

        def chosen(file: str) -> None:
            path = Path(file)
            self._start(
                f"Exporting to {path}…",
                lambda: save_export(write(path), path),
                lambda _: self._banner.show_text(f"Exported to {path}"),
            )

        suffix = name.partition(".")[2]
        dialog = self._shell.file_dialog("Export", _FOLDER_KEY)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters([f"{kind} (*.{suffix})", "All files (*)"])
        dialog.setDefaultSuffix(suffix)
        dialog.selectFile(name)
        dialog.fileSelected.connect(chosen)
        open_once(dialog)

    def _start(self, saying: str, work: Callable[[], object], done: Callable[[Any], object]) -> None:
        def run() -> None:
            then: Callable[[], object]
            try:
                then = partial(done, work())
            except CancelledError:
                then = self._banner.hide
            except (TraceError, ImportError, OSError) as error:
                then = partial(self._workspace.problem.emit, Problem(f"Nothing was exported. {error}"))
            except BaseException:
                self._ended.emit(self._banner.hide)
                raise
            self._ended.emit(then)

        self._cancelled.clear()
        self._cancel.show()
        self._banner.show_text(saying)
        self._thread = threading.Thread(target=run, name="workbench-export", daemon=True)
        self._thread.start()
        self._enable()

    def _end(self, then: Callable[[], object]) -> None:
        self._thread = None
        self._cancel.hide()
        self._banner.hide()
        self._enable()
        then()

    def _close(self) -> None:
        """Give the thread time to remove its draft."""
        self._cancelled.set()
        if self._thread:
            self._thread.join(_CLOSE_SECONDS)


install = _Exporting
