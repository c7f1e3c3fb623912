"""What a call changed in its object, above the history of the attribute."""

from collections.abc import Iterator

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter

from peteos.events import StateCompared
from peteos.trace import state_compared
from workbench.panels.inspector.attribute_history import HistoryPage
from workbench.panels.inspector.page import PageWidget
from workbench.state import Workspace
from workbench.state.subject import Subject
from workbench.state.text_diff import Piece
from workbench.widgets.diff_view import DiffView
from workbench.widgets.layouts import vbox


def _pieces(compared: StateCompared) -> Iterator[Piece]:
    for change in compared.changes:
        path, before, after = (getattr(change, name).replace(change.CUT, "…") for name in change.TEXTS)
        both = bool(before and after)
        yield Piece("same", f"{path}: {'' if both else 'added ' if after else 'removed '}")
        yield from (Piece("removed", before), Piece("same", " → " if both else ""), Piece("added", after))
        yield Piece("same", "\n")
    if not compared.changes:
        none = (
            "No change in what was compared."
            if compared.left_out
            else "This call changed nothing in its object."
        )
        yield Piece("same", f"{none}\n")
    if compared.left_out:
        yield Piece("same", "\nLeft out:\n" + "\n".join(part.text for part in compared.left_out))


def _not_compared(subject: Subject) -> str:
    if subject.span and subject.span.end_ns is None:
        return "This call has not returned."
    if subject.span and subject.span.status == "denied":
        return "This call was denied, so its tool did not run."
    return (
        "The object was not compared for this call. That is done for the tools that run under the workbench."
    )


class ChangesPage(PageWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.view, self.history = DiffView(), HistoryPage(workspace)
        self.view.setAccessibleName("What the call changed")
        self.view.setFrameShape(DiffView.Shape.NoFrame)
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        splitter.addWidget(self.view)
        splitter.addWidget(self.history)
        splitter.setSizes([1000, 1000])
        vbox(splitter, on=self, margins=0)

    def load(self, subject: Subject, *, again: bool) -> None:
        compared = state_compared(subject.workspace.trace, subject.span) if subject.span else None
        pieces = _pieces(compared) if compared else [Piece("same", _not_compared(subject))]
        self.view.set_pieces([piece for piece in pieces if piece.text])
        if not again:
            self.view.verticalScrollBar().setValue(0)
        self.history.follow(subject, [change.attribute for change in compared.changes] if compared else [])
