"""A prompt, a reply or another message, whole."""

from peteos.conversation import Message
from peteos.events import ModelReplied, RunStarted
from workbench.panels.inspector.page import View
from workbench.state.history import Stream, history_of, reasoning_of
from workbench.state.subject import Subject


def _views(message: Message) -> list[View]:
    whole = View("JSON", message.wire.decode())
    return [View("Text", message.text, "text"), whole] if message.text else [whole]


def read(subject: Subject) -> list[View] | str:
    return _views(subject.message) if subject.message else "The trace does not hold this message."


def read_prompt(subject: Subject) -> list[View] | str:
    started = subject.event(RunStarted)
    return [View("Text", started.prompt, "text")] if started and started.prompt else "The run had no prompt."


def read_reply(subject: Subject) -> list[View] | str:
    stream = history_of(subject.workspace).streams.get(subject.selection.span) or Stream()
    replied = subject.event(ModelReplied)
    views = [View("Text", stream.text, "text")] if stream.text else []
    if subject.message:
        views = _views(subject.message)
    elif replied and replied.detail:
        cut = replied.status == "truncated"
        views = [View("Text" if cut else "Error", replied.detail, "text"), *([] if cut else views)]
    if reasoning := reasoning_of(subject.message) or stream.reasoning:
        views.append(View("Reasoning", reasoning, "text"))
    return views or ("The model gave no reply." if replied else "Waiting for the model.")
