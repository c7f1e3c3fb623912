import itertools
import json
import sqlite3
from contextlib import closing

import pytest

from peteos import events as ev
from peteos.conversation import Message, ToolCall
from peteos.trace import Trace, TraceError, TraceWriter
from peteos.trace.masking import mask

ARGUMENTS = '{"apiKey": "hunter2", "max_tokens": 5}'
BIG = "é" * 50_000


def write_run(path, run):
    seq = itertools.count(1)
    prompt = Message.from_text("user", "Go")
    reply = Message("assistant", tool_calls=(ToolCall("c", "pay", ARGUMENTS),))
    result = Message.from_text("tool", BIG, "c")
    with closing(TraceWriter(path)) as writer:

        def add(kind, span="", **fields):
            n = next(seq)
            writer.add(
                kind(seq=n, wall_ns=n, mono_ns=n, run=run, object="o", span=run + span, cause="", **fields)
            )

        add(ev.RunStarted, prompt="Go", role=ev.RoleSnapshot("Desk", None, None, ".*", "{}"))
        add(ev.MessageAdded, message=prompt, origin="prompt")
        add(
            ev.ModelRequested,
            "m",
            model="m",
            backend="b",
            step=1,
            system="",
            last_message=prompt.id,
            settings='{"model":"m"}',
        )
        add(ev.ModelReplied, "m", status="ok", usage=ev.Usage(7, 3))
        add(ev.MessageAdded, "m", message=reply, origin="reply", previous=prompt.id)
        add(ev.ToolCalled, "t", name="pay", arguments=ARGUMENTS)
        assert writer.flush()
        add(ev.ToolReturned, "t", status="ok", result=BIG)
        add(ev.MessageAdded, "t", message=result, origin="result", previous=reply.id)
        add(ev.RunFinished, status="ok", result="Done")
    assert writer.error is None


def test_runs_are_added_and_read_back(tmp_path):
    path = tmp_path / "a.ptrace"
    write_run(path, "a")
    write_run(path, "b")
    assert b"hunter2" not in path.read_bytes()
    assert path.read_bytes().count("é".encode()) < 1.1 * len(BIG)
    with Trace(path) as trace:
        assert [(run.id, run.status, run.input_tokens) for run in trace.runs()] == [
            ("b", "ok", 7),
            ("a", "ok", 7),
        ]
        assert [item.kind for item in trace.items("a")] == ["message", "model", "tool"]
        assert trace.detail("at").events[1].result == BIG
        assert [span.id for span in trace.spans(since=trace.change() - 1)] == ["b", "bt"]


def test_a_request_is_rebuilt(tmp_path):
    write_run(tmp_path / "a.ptrace", "a")
    with Trace(tmp_path / "a.ptrace") as trace:
        assert json.loads(trace.request("am")) == {
            "model": "m",
            "messages": [{"role": "user", "content": "Go"}],
        }


@pytest.mark.parametrize("opener", [Trace, TraceWriter])
def test_other_files_are_refused_untouched(tmp_path, opener):
    (tmp_path / "text").write_text("Some notes")
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.execute("CREATE TABLE mine (x)")
    for path in (tmp_path / "text", tmp_path / "db"):
        before = path.read_bytes()
        with pytest.raises(TraceError, match=path.name):
            opener(path)
        assert path.read_bytes() == before


def test_only_secrets_are_masked():
    assert mask(ARGUMENTS) == '{"apiKey": "[masked]", "max_tokens": 5}'
    assert mask('{"a":{"credentials":{"b":["}"]}},"c":1}') == '{"a":{"credentials":"[masked]"},"c":1}'
    assert mask('{"password": "cut of') == '{"password": "[masked]"'
