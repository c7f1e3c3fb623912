"""A call's arguments: what ran, and what the model wrote."""

from peteos.events import ToolCalled, ToolReturned
from workbench.panels.inspector.page import View, json_views
from workbench.state.subject import Subject


def read(subject: Subject) -> list[View] | str:
    called, returned = subject.event(ToolCalled), subject.event(ToolReturned)
    written = called.arguments if called else ""
    if returned and returned.edited_arguments:
        return [View("As edited", returned.edited_arguments), View("As the model wrote", written)]
    return json_views(written) if written else "The call has no arguments."
