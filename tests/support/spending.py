"""Runs that report tokens as a hosted provider would."""

from msgspec.structs import replace

from peteos import events as ev
from peteos.backends.model import Reply
from peteos.conversation import Message
from peteos.testing import ScriptedModel
from peteos.trace import TraceWriter
from tests.support.traces import Player


def _reply(step, usage):
    parts = Message.from_text("assistant", step.text).content_parts if step.text else ()
    return Reply(Message("assistant", parts, step.tool_calls), usage)


def billed(provider, model, *replies):
    """A scripted model that names a provider. Each reply is a step and its Usage."""
    scripted = ScriptedModel(*(_reply(step, usage) for step, usage in replies))
    scripted.provider, scripted.id, scripted.backend = provider, model, "mine"
    return scripted


def write_billed_run(path, steps):
    """Add a run of gpt-4o in which every request is of 900 tokens in and 40 out, or $0.00265."""
    writer = TraceWriter(path)
    for event in Player().run("desk", ["Done."] * (steps - 1)):
        hosted = isinstance(event, ev.ModelRequested)
        writer.add(replace(event, model="gpt-4o", provider="openai") if hosted else event)
    writer.close()
    return event.run
