import msgspec
import pytest

from peteos import observe
from peteos.events import AnyEvent, observers
from peteos.objects import object_id
from peteos.testing import ScriptedModel, calls, says
from tests.support.agents import Counter, Doer


async def test_events_form_a_tree_and_are_frozen_json():
    async def job(boss, runner):
        await runner.queue_message("News.")
        return await boss.invoke(boss.team[0], "Sub.")

    boss, events = Doer(job), []
    boss.team = [Counter()]
    with observe(events.append), ScriptedModel(calls("work"), calls("fail"), says("a"), says("b")):
        await boss.invoke_agent("Top.")

    def of(kind):
        return [event for event in events if event.kind == kind]

    top, sub = of("run_started")
    work = of("tool_called")[0]
    assert (top.cause, work.cause, sub.cause, sub.parent_run) == ("", top.run, work.span, top.run)
    assert (of("object_seen")[1].parent, of("object_seen")[1].path) == (object_id(boss), "team[0]")
    assert of("message_queued")[0].span == work.span
    assert of("message_queued")[0].message.id == of("message_drained")[0].message_id
    assert of("tool_returned")[0].traceback.count('File "') == 1
    assert [event.result for event in of("run_finished")] == ["a", "b"]
    assert [event.seq for event in events] == sorted({event.seq for event in events})
    assert msgspec.json.decode(msgspec.json.encode(events), type=list[AnyEvent]) == events
    with pytest.raises(AttributeError):
        top.prompt = "Changed."


async def test_a_late_observer_gets_each_earlier_message_once():
    counter, events = Counter(), []
    with ScriptedModel(says("1"), says("2"), says("3")):
        await counter.invoke_agent("a", persistent_thread_id="t")
        with observe(events.append):
            await counter.invoke_agent("b", persistent_thread_id="t")
            await counter.invoke_agent("c", persistent_thread_id="t")
    added = [event for event in events if event.kind == "message_added" and event.origin != "system"]
    assert "".join(event.message.text for event in added) == "a1b2c3"
    assert [event.previous for event in added] == ["", *(event.message.id for event in added[:-1])]


async def test_a_failing_observer_is_logged_and_changes_nothing(caplog):
    with observe(lambda _: 1 / 0), ScriptedModel(says("ok")):
        assert await Counter().invoke_agent("Go.") == "ok"
    assert "ZeroDivisionError" in caplog.text


async def test_with_no_observer_no_event_is_built():
    before = next(observers._seq)
    with ScriptedModel(calls("add", amount=1), says("ok")):
        await Counter().invoke_agent("Go.")
    assert next(observers._seq) == before + 1
