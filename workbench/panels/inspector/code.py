"""The source that a call carries, or that a defined function has."""

from textwrap import dedent

from peteos.debug import code_in, visible_code
from peteos.events import ArgumentsEdited, ToolCalled, ToolReturned
from workbench.panels.inspector.page import TextPage, View
from workbench.state import Workspace
from workbench.state.subject import Subject
from workbench.widgets.banner import Banner
from workbench.widgets.format import printed_and_error


def _python(label: str, code: str) -> View:
    return View(label, visible_code(code), "python")


def _read(subject: Subject) -> list[View] | str:
    views = [_python(name.capitalize(), code) for name, code in subject.code.items()]
    if subject.event(ArgumentsEdited) and (called := subject.event(ToolCalled)):
        written = code_in(called.name, called.arguments)
        if written != subject.code:
            views.append(_python("As the model wrote", "\n\n".join(written.values())))
    return views or "The call has no code."


class CodePage(TextPage):
    """Code that failed has its error above it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(_read, workspace)
        self.error = Banner("Error of the code")
        self.error.details_button.setChecked(True)
        self.error.copy_button.hide()
        self.error.dismiss_button.hide()
        self.column.insertWidget(0, self.error)

    def load(self, subject: Subject, *, again: bool) -> None:
        super().load(subject, again=again)
        returned = subject.event(ToolReturned)
        if returned and returned.status == "error":
            error = printed_and_error(returned.result)[1].strip().removeprefix("Error: ")
            cause, _, place = error.partition("\n")
            self.error.show_text(cause, dedent(place))
        else:
            self.error.hide()


def read_function(subject: Subject) -> list[View] | str:
    function = subject.function
    if function is None:
        return "This function was removed."
    tests = [_python("Tests", function.tests)] if function.tests else []
    return [_python("Source", function.source), *tests]
