"""Agentic classes that are also something else, or that use our names for their own ends."""

import abc
import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Barrier

import attrs
import pydantic
import pytest

from peteos import AgenticObject, Role, RoleManager, agentic_object, tool
from peteos.objects import object_id
from peteos.testing import ScriptedModel, calls, says
from tests.support.agents import Counter, Doer, history, last_result, result_of


class Adding:
    @tool
    def add(self, amount: int):
        self.count += amount
        return self.count


class Model(Adding, AgenticObject, pydantic.BaseModel, validate_assignment=True, extra="forbid"):
    count: int = 0


@attrs.define
class Defined(Adding, AgenticObject):
    count: int = 0


@dataclass(slots=True)
class Slotted(Adding, AgenticObject):
    count: int = 0


class Mapping(Adding, AgenticObject, dict):
    count = 0


@pytest.mark.parametrize("cls", [Model, Defined, Slotted, Mapping])
async def test_other_kinds_of_class_work_and_can_be_copied(cls):
    RoleManager.register_role(Role(cls.__name__, model="early"))
    owner = cls()
    RoleManager.clear()
    assert owner.role.model == "early"
    known = object_id(owner)
    assert await result_of(owner, "add", amount=2) == "2"
    assert object_id(owner) == known
    for twin in (copy.copy(owner), copy.deepcopy(owner), pickle.loads(pickle.dumps(owner))):
        assert await result_of(twin, "add", amount=1) == "3"
        assert object_id(twin) != known


async def test_a_pydantic_model_is_still_plain_data():
    assert Model().model_dump() == {"count": 0}
    assert Model() == Model()


@pytest.mark.parametrize("order", [1, -1])
async def test_a_qobject_works(order):
    qt = pytest.importorskip("PySide6.QtCore")

    class Meter(Adding, *[qt.QObject, AgenticObject][::order]):
        count = 0

    RoleManager.register_role(Role("Meter", model="early"))
    meter = Meter()
    RoleManager.clear()
    assert meter.role.model == "early"
    assert await result_of(meter, "add", amount=2) == "2"


async def test_an_abstract_tool_must_be_implemented():
    class Shape(AgenticObject, abc.ABC):
        @tool
        @abc.abstractmethod
        def sides(self) -> int: ...

    class Square(Shape):
        def sides(self):
            return 4

    with pytest.raises(TypeError, match="abstract"):
        Shape()
    assert await result_of(Square(), "sides") == "4"


def test_a_mixins_role_is_refused_and_not_hidden():
    class Staff:
        role = "admin"

    with pytest.raises(TypeError, match="'role' is taken"):
        type("Clerk", (AgenticObject, Staff), {})


async def test_a_class_may_put_our_method_names_to_its_own_use():
    @agentic_object(invoke_sub_agents=True)
    class Package(AgenticObject):
        def __init__(self):
            self.release, self.acquire, self.invoke, self.helper = "1.0", None, None, Counter()

    with ScriptedModel(
        calls("invoke_sub_agent", target="helper", prompt="Hi"), says("Hello"), says("ok")
    ) as model:
        await Package().invoke_agent("Go.")
    assert last_result(model) == "Hello"


async def test_a_tool_that_changes_its_runs_role_changes_no_other():
    async def job(_, runner):
        runner.role.max_steps = 7

    await result_of(Doer(job), "work")
    assert Doer().role.max_steps == 200


async def test_a_shallow_copy_does_not_follow_the_original():
    original = Counter()
    twin = copy.copy(original)
    original.role.description = "Later"
    await history(original, "t")
    assert await history(twin, "t") == []
    assert twin.role.description is None


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
async def test_a_copy_made_by_a_tool_has_a_usable_thread(clone):
    twins = []

    async def job(owner, _):
        twins.append(clone(owner))

    with ScriptedModel(calls("work") + calls("work"), says("ok")):
        await Doer(job).invoke_agent("Go.", persistent_thread_id="t")
    for twin in twins:
        assert [message.text for message in await history(twin, "t")] == ["Go."]


def test_objects_made_on_several_threads_at_once_all_get_the_folders_roles(tmp_path, monkeypatch):
    (tmp_path / "peteos.json").write_text("{backends: []}")
    Role("Counter", model="from-disk").save_to_path(tmp_path / "roles" / "Counter")
    monkeypatch.chdir(tmp_path)
    barrier = Barrier(4)

    def make(_):
        barrier.wait()
        return Counter().role.model

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(make, range(4))) == {"from-disk"}
