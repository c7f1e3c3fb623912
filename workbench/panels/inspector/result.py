"""What a call or a run gave back, or its traceback."""

from peteos.events import RunFinished, ToolReturned
from workbench.panels.inspector.page import View, json_views
from workbench.state.subject import Subject


def read(subject: Subject) -> list[View] | str:
    # An open run is asked again and again, and its events may be many.
    ended = subject.span and subject.span.end_ns is not None
    end = (subject.event(ToolReturned) or subject.event(RunFinished)) if ended else None
    if end is None:
        return "No result yet."
    if end.traceback:
        return [View("Traceback", end.traceback, "traceback"), View("Message", end.result, "text")]
    return json_views(end.result) if end.result else "The result is empty."
