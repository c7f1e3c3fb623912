"""A request as a difference from the one before it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QStackedLayout

from peteos.trace import Change, Span, Trace, compare_requests, previous_request
from workbench.panels.inspector.page import PageWidget
from workbench.state import Workspace
from workbench.state.subject import Subject
from workbench.state.text_diff import Piece, diff
from workbench.widgets.diff_view import DiffView
from workbench.widgets.empty import EmptyHint
from workbench.widgets.format import counted, pretty
from workbench.widgets.reader import Reader


def _pieces(change: Change) -> list[Piece]:
    before, after = pretty(change.before)[0], pretty(change.after)[0]
    what = f"Message {change.position:,}" if change.position else change.field
    verb = "changed" if before and after else "added" if after else "removed"
    return [Piece("same", f"\n\n{what}, {verb}:\n"), *diff(before, after)]


def _read(request: Span, trace: Trace, unwanted: Callable[[], bool]) -> list[Piece] | str:
    previous = previous_request(trace, request)
    if previous is None:
        return "This is the first request of its thread."
    before, after = (trace.request(span.id, media=False) or b"{}" for span in (previous, request))
    changes, shared = compare_requests(before, after)
    if not changes:
        return "This request is the same as the one before it."
    against = "the request before" if previous.run == request.run else "the thread's previous run"
    pieces = [Piece("same", f"{counted(shared, 'message')} unchanged since {against}.")]
    return pieces + [piece for change in changes if not unwanted() for piece in _pieces(change)]


class DiffPage(PageWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._reader = Reader(workspace, self)
        self.hint, self.view = EmptyHint(""), DiffView()
        self.view.setAccessibleName("Changes from the request before")
        self.view.setFrameShape(DiffView.Shape.NoFrame)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.hint)
        self._pages.addWidget(self.view)

    def load(self, subject: Subject, *, again: bool) -> None:
        self._take("Loading…")
        if subject.span:
            self._reader.ask(partial(_read, subject.span), self._take, self._take)

    def _take(self, found: list[Piece] | str) -> None:
        self.hint.setText(found if isinstance(found, str) else "")
        self.view.set_pieces([] if isinstance(found, str) else found)
        self._pages.setCurrentIndex(not isinstance(found, str))
