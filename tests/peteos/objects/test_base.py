import base64
import copy
import enum
import gc
import pickle
import weakref
from dataclasses import dataclass
from typing import Literal

import pydantic
import pytest

from peteos import AgenticObject, BackendError, Error, Role, tool
from peteos.conversation import Message, Thread, media
from peteos.objects import object_id, run_with
from peteos.testing import ScriptedModel, answers, calls, gives_up, says
from tests.support.agents import Counter, Total, history
from tests.support.wire import WireServer, answer, call, failure

PNG = b"\x89PNG\r\n\x1a\n" + bytes(30)


class Mood(enum.Enum):
    GOOD = "good"


class Point(pydantic.BaseModel):
    x: int
    near: list["Point"] = []


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_run_over_http_calls_tools_and_returns_a_dataclass(streaming):
    counter = Counter()
    with (
        WireServer([call("add", amount=4), answer({"amount": 4})]) as server,
        server.configured(streaming=streaming),
    ):
        assert await counter.invoke_agent("Add four.", Total) == Total(4)
    assert counter.count == 4
    sent = [(message["role"], message["content"]) for message in server.requests[1]["messages"]]
    assert sent == [
        ("system", "You keep a count."),
        ("user", "Add four."),
        ("assistant", None),
        ("tool", "4"),
    ]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (None, "text"),
        (int, 0),
        (bool, False),
        (Mood, Mood.GOOD),
        (list[Total], [Total(1)]),
        (tuple[int, str], (1, "a")),
        (Total | None, None),
        (Literal["a", "b"], "b"),
        (Point, Point(x=1, near=[Point(x=2)])),
    ],
)
async def test_any_type_can_be_the_answer(schema, value):
    with ScriptedModel(answers(value)):
        result = await Counter().invoke_agent("Go.", schema)
    assert result == value
    assert type(result) is type(value)


@pytest.mark.parametrize("schema", [Counter, {"type": "object"}])
async def test_an_unusable_schema_fails_before_any_request(schema):
    with ScriptedModel(), pytest.raises(TypeError, match="output_schema"):
        await Counter().invoke_agent("Go.", schema)


async def test_a_failed_task_is_a_falsy_value_and_a_failed_backend_raises():
    counter = Counter()
    with ScriptedModel(gives_up("No data.")):
        result = await counter.invoke_agent("Go.")
    assert (result, bool(result), result.message) == (Error("No data."), False, "No data.")
    assert not isinstance(result, BaseException)
    with WireServer([failure(401, "Bad key."), "Fine."]) as server, server.configured():
        with pytest.raises(BackendError, match="Bad key"):
            await counter.invoke_agent("Go.")
        assert await counter.invoke_agent("Go.") == "Fine."


async def test_only_a_named_thread_remembers_and_only_on_its_object():
    first, second = Counter(), Counter()
    runs = [(first, None), (first, None), (first, "a"), (first, "b"), (second, "a"), (first, "a")]
    with ScriptedModel(*[says("ok")] * len(runs)) as model:
        for owner, thread in runs:
            await owner.invoke_agent("Go.", persistent_thread_id=thread)
    assert [len(request.messages) for request in model.requests] == [2, 2, 2, 2, 2, 4]


async def test_an_image_is_typed_by_its_content_and_a_url_is_passed_on(tmp_path):
    (tmp_path / "photo.jpg").write_bytes(PNG)
    with ScriptedModel(says("a"), says("b")) as model:
        await Counter().invoke_agent("Look.", image=str(tmp_path / "photo.jpg"))
        await Counter().invoke_agent("Look.", image="https://example.com/a b.png")
    urls = [request.messages[-1].as_dict()["content"][1]["image_url"]["url"] for request in model.requests]
    assert urls == ["data:image/png;base64," + base64.b64encode(PNG).decode(), "https://example.com/a b.png"]


async def test_a_bad_image_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(media, "MAX_MEDIA_BYTES", 20)
    for name, data, cause in [("a.png", b"words", "does not hold an image"), ("b.png", PNG, "limit")]:
        (tmp_path / name).write_bytes(data)
        with pytest.raises(ValueError, match=f"{name}.*{cause}"):
            await Counter().invoke_agent("Look.", image=tmp_path / name)


@pytest.mark.parametrize("inits", [0, 1, 2])
async def test_super_init_may_be_called_any_number_of_times(inits):
    class Any(AgenticObject):
        def __init__(self, value):
            for _ in range(inits):
                super().__init__()

    with ScriptedModel(says("ok")):
        assert await Any(1).invoke_agent("Go.") == "ok"


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"slots": True}])
async def test_a_dataclass_works_and_its_generated_docstring_is_no_prompt(options):
    @dataclass(**options)
    class Order(AgenticObject):
        total: int

        @tool
        def read(self) -> int:
            return self.total

    with ScriptedModel(calls("read"), says("ok")) as model:
        await Order(7).invoke_agent("Go.")
    assert [message.text for message in model.requests[1].messages] == ["Go.", "", "7"]


def test_the_name_role_is_taken():
    counter = Counter()
    with pytest.raises(TypeError, match="'role' is taken"):
        counter.role = "admin"
    with pytest.raises(TypeError, match="'role' is taken"):

        class User(AgenticObject):
            role: str

    counter.role = Role("Other")
    assert counter.role.name == "Other"


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
async def test_a_copy_has_the_role_and_threads_but_its_own_lock_and_future(clone):
    original = Counter()
    original.role.description = "Edited"
    with ScriptedModel(says("first")):
        await original.invoke_agent("Go.", persistent_thread_id="t")
    original.acquire()
    twin = clone(original)
    assert [message.text for message in await history(twin, "t")] == ["Go.", "first"]
    original.release()
    assert twin.role.description == "Edited"
    assert object_id(twin) != object_id(original)
    assert len(await history(original, "t")) == 2


@pytest.mark.usefixtures("quick_gc")
async def test_an_unused_object_is_collected():
    counter = Counter()
    with ScriptedModel(calls("fail"), says("ok")):
        await counter.invoke_agent("Go.", persistent_thread_id="t")
    alive = weakref.ref(counter)
    del counter
    gc.collect()
    assert alive() is None


async def test_a_run_can_be_given_its_history_role_and_model():
    counter, model = Counter(), ScriptedModel(says("ok"))
    thread = Thread([Message.from_text("user", "Earlier.")])
    role = Role("Other", system_prompt="Be brief.")
    assert await run_with(counter, None, thread=thread, role=role, model=model) == "ok"
    assert [message.text for message in model.requests[0].messages] == ["Be brief.", "Earlier."]
    assert counter.role.name == "Counter"
