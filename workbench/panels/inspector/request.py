"""The body that was sent to the model."""

from workbench.panels.inspector.page import View, json_views
from workbench.state.subject import Subject


def read(subject: Subject) -> list[View] | str:
    body = subject.workspace.trace.request(subject.selection.span)
    return json_views(body.decode()) if body else "The trace does not hold this request."
