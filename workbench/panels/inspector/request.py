"""The body that was sent to the model. A long thread takes a while to rebuild, so it is read aside."""

from functools import partial

from peteos.trace import Trace
from workbench.panels.inspector.page import TextPage, View
from workbench.state.subject import Subject
from workbench.widgets.format import pretty
from workbench.widgets.reader import Reader


def _read(span: str, trace: Trace, _: object) -> list[View] | str:
    body = (trace.request(span) or b"").decode()
    if not body:
        return "The trace does not hold this request."
    return [View("Pretty", *pretty(body)), View("Raw", body, "json")]


class RequestPage(TextPage):
    def __init__(self) -> None:
        super().__init__(lambda _: self._found)
        self._found: list[View] | str = ""
        self._reader: Reader | None = None

    def load(self, subject: Subject, *, again: bool) -> None:
        self._reader = self._reader or Reader(subject.workspace, self)
        # Not by way of `_take`, which would forget the view that the user chose.
        self.code.set_code("")
        self.code.hide()
        self._bar.hide()
        self.hint.setText("Loading…")
        self.hint.show()
        take = partial(self._take, subject)
        self._reader.ask(partial(_read, subject.selection.span), take, take)

    def _take(self, subject: Subject, found: list[View] | str) -> None:
        self._found = found
        super().load(subject, again=False)
