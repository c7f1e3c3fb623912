import json

import pytest

from peteos.debug import ApprovalNeeded, CreateInstance, Decide, ImportTarget, ListModels, Stop
from peteos.events import MessageDrained, ObjectSeen
from tests.support.driver import driving, write
from workbench.state import DEMO


class Demo:
    async def open(self, driver, monkeypatch):
        self.driver = driver
        imported = await driver.do(ImportTarget(DEMO))
        (self.info,) = [info for info in imported.classes if info.example_prompt]
        monkeypatch.setattr(driver.host.models.find(self.info.default_model), "_pause", 0)
        self.lead = await driver.do(CreateInstance(self.info.id))
        self.refunds = driver.host.objects.find(self.lead).billing.refunds
        return self

    async def run(self, *verdict, prompt="", on="", **options):
        options = {"schema": self.info.example_schema, "model": self.info.default_model, **options}
        run = await self.driver.start(on or self.lead, prompt or self.info.example_prompt, **options)
        if verdict:
            call = (await self.driver.next_request()).call
            await self.driver.do(Stop() if verdict == ("stop",) else Decide(call, *verdict))
        return await self.driver.end_of(run)


@pytest.fixture
async def demo(monkeypatch):
    async with driving() as driver:
        yield await Demo().open(driver, monkeypatch)


def edit(amount, order="A-7731"):
    return "allow", json.dumps({"order": order, "amount": amount, "reason": "edited"})


@pytest.mark.parametrize(
    ("verdict", "outcome", "refunded", "words"),
    [
        (("allow",), "refunded", 56.5, "$56.50"),
        (("deny", None, "Ask for a photo."), "escalated", 0, "Ask for a photo."),
        (edit(20), "partly refunded", 20, "$20.00 of $56.50"),
        (edit(900), "escalated", 0, "at most $65.50"),
        (edit(5, "A-7754"), "escalated", 0, "A-7754"),
    ],
)
async def test_the_decision_changes_the_outcome(demo, verdict, outcome, refunded, words):
    result = json.loads((await demo.run(*verdict)).result)
    assert (result["outcome"], result["refunded"]) == (outcome, refunded)
    assert words in result["reply"]
    assert demo.refunds.get("A-7731", 0) == refunded
    assert len(demo.driver.all(ApprovalNeeded)) == len(demo.driver.all(MessageDrained)) == 1


@pytest.mark.parametrize("thread", [None, "kept"])
async def test_running_again_pays_only_what_is_still_owed(demo, thread):
    await demo.run("stop", thread=thread)
    await demo.run(*edit(20), thread=thread)
    await demo.run("allow", thread=thread)
    assert "already" in (await demo.run(thread=thread)).result
    assert demo.refunds == {"A-7731": 56.5}


@pytest.mark.parametrize(
    ("prompt", "schema", "status", "words"),
    [
        ("Write a poem.", "", "ok", "1044 (open)"),
        ("Write a poem.", "int", "error", "real model"),
        ("Look at #1043 please", "", "ok", "in transit"),
        ("Settle 1043", "list[str]", "error", "schema"),
        ("Settle 1043", "dict", "ok", "nothing owed"),
        ("Settle 9999", "", "ok", "no ticket 9999"),
    ],
)
async def test_other_prompts_get_an_honest_answer(demo, prompt, schema, status, words):
    end = await demo.run(prompt=prompt, schema=schema)
    assert end.status == status
    assert words in end.result


async def test_a_specialist_can_be_asked_directly(demo):
    held = {event.path: event.object for event in demo.driver.all(ObjectSeen)}
    assert "lost" in (await demo.run(prompt="where is a-7760?", on=held["warehouse"], schema="")).result
    await demo.run("allow", prompt="Refund $9 on A-7731", on=held["billing"], schema="")
    assert demo.refunds == {"A-7731": 9}


async def test_the_script_is_labelled_and_plays_nothing_else(demo):
    (listed,) = (await demo.driver.do(ListModels())).models
    assert listed.scripted and "scripted" in listed.label
    own = await demo.driver.make(
        write("own.py", "import peteos\nclass Own(peteos.AgenticObject): ..."), "Own"
    )
    assert "only the demo" in (await demo.run(on=own, schema="")).result
