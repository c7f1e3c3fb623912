"""Every release must read `version-1.ptrace`. Never write that file again: add one for a new format."""

import hashlib
import os
from pathlib import Path

import pytest

from peteos.testing import ScriptedModel, says
from peteos.trace import Trace, UnknownEvent, record
from tests.support.agents import Counter

DATA = Path(__file__).with_name("version-1.ptrace").read_bytes()
PATH = Path("old.ptrace")
REQUESTS = "144166b4c4ff35e7fbf48812f069eb9ccd52af18c02a7f6aa69228239bf2136f"


@pytest.mark.parametrize("writable", [True, False])
def test_it_opens_whole(writable, monkeypatch):
    PATH.write_bytes(DATA)
    if not writable:
        PATH.chmod(0o400)
        monkeypatch.setattr(os, "access", lambda *_: False)  # An administrator may write to anything.
    with Trace(PATH) as trace:
        trace.check()
        second, first = trace.runs()
        assert (trace.title(first.id), first.result) == ("First visit", "Nine pages, née neuf.")
        assert trace.turns(second) == [first.id, second.id]
        assert [trace.instance(run.object) for run in trace.child_runs(first.id)] == [("Archive", 1)]
        spans = trace.spans()
        assert {span.kind for span in spans} == {"run", "model", "tool", "approval", "queue", "message"}
        events = [event for span in spans for event in trace.detail(span.id).events]
        assert len(events) == 103 and not any(isinstance(event, UnknownEvent) for event in events)
        assert all(trace.message(span.message) for span in spans if span.message)
        sent = b"".join(trace.request(span.id) for span in spans if span.kind == "model")
        assert hashlib.sha256(sent).hexdigest() == REQUESTS
    assert {file.name: file.read_bytes() for file in Path().iterdir()} == {PATH.name: DATA}


async def test_it_can_be_added_to():
    PATH.write_bytes(DATA)
    with record(PATH), ScriptedModel(says("New.")):
        await Counter().invoke_agent("Go")
    with Trace(PATH) as trace:
        assert [run.result for run in trace.runs()][:2] == ["New.", "You are welcome."]
