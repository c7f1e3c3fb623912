"""The source that a call carries, or that a defined function has."""

from peteos.debug import code_in, visible_code
from peteos.events import ArgumentsEdited, ToolCalled
from workbench.panels.inspector.page import View
from workbench.state.subject import Subject


def _python(label: str, code: str) -> View:
    return View(label, visible_code(code), "python")


def read(subject: Subject) -> list[View] | str:
    views = [_python(name.capitalize(), code) for name, code in subject.code.items()]
    if subject.event(ArgumentsEdited) and (called := subject.event(ToolCalled)):
        written = code_in(called.name, called.arguments)
        if written != subject.code:
            views.append(_python("As the model wrote", "\n\n".join(written.values())))
    return views or "The call has no code."


def read_function(subject: Subject) -> list[View] | str:
    function = subject.function
    if function is None:
        return "This function was removed."
    tests = [_python("Tests", function.tests)] if function.tests else []
    return [_python("Source", function.source), *tests]
