"""Functions that an agent defines for its own object."""

import ast
import copy
import pickle
from pathlib import Path

import pytest

from peteos import AdaptiveObject, agentic_object, approve_with, observe, trace
from peteos.events import FunctionDefined, FunctionRemoved, ToolCalled
from peteos.objects import defined_functions
from peteos.testing import ScriptedModel, calls, says
from tests.support.coding import Ledger, read, run


class Learner(Ledger, AdaptiveObject):
    pass


def define(code, tests, docstring="Does it."):
    return calls("define_function", code=code, docstring=docstring, tests=tests)


SOURCE = "import math\n\ndef double(x: int) -> int:\n    return math.floor(x * 2)"
DOUBLE = define(SOURCE, "assert double(2) == 4", "Doubles.\n\n%% function é")


async def test_a_function_becomes_a_tool_of_that_instance_until_it_is_removed():
    owner, use = AdaptiveObject(), calls("double", x=21)
    assert (await read(owner, DOUBLE, use))[1] == "42"
    assert "There is no tool 'double'" in await run(AdaptiveObject(), use)
    kept, invalid, _, gone = await read(
        owner, use, calls("double"), calls("remove_function", name="double"), use
    )
    assert kept == "42"
    assert "Invalid arguments" in invalid
    assert "There is no tool 'double'" in gone


async def test_the_schema_comes_from_the_signature_which_is_never_evaluated(tmp_path):
    mark = tmp_path / "mark"
    code = (
        f"def f(a: list[int], b: Optional[str] = None, *, c: open({str(mark)!r}, 'w') = 1 + 1, "
        "d: Literal['x'] = 'x', e: tuple[int, ...] | None = None):\n    return [sum(a), b, c]"
    )
    with ScriptedModel(define(code, "assert f([])"), calls("f", a=[1, 2]), says("ok")) as model:
        await AdaptiveObject().invoke_agent("Go.")
    (schema,) = (spec.parameters for spec in model.requests[1].tools.specs if spec.name == "f")
    assert schema["required"] == ["a"]
    assert schema["properties"]["a"] == {"type": "array", "items": {"type": "integer"}}
    assert model.requests[2].messages[-1].text == "[3,null,2]"
    assert not mark.exists()


@pytest.mark.parametrize(
    ("code", "tests", "problem"),
    [
        (
            "def double(x): return x",
            "\nassert double(2) == 4",
            "assert 2 == 4\n  line 1: assert double(2) == 4",
        ),
        ("def double(x): return x", "def test_it():\n    assert double(2) == 4", "assert 2 == 4"),
        ("def double(x): return x", "assert self.double(2) == 4", "assert 2 == 4"),
        ("def double(x): return x", "", "at least one check"),
        ("def double(x): return x", "assert True", "never call double"),
        ("def double(x): produce_output(x)", "assert double(1)", "cannot call produce_output"),
        ("def double(:", "assert 1", "SyntaxError"),
        ("def double(*x): return 1", "assert double()", "only named parameters"),
        ("def a(): pass\ndef b(): pass", "assert a()", "exactly one public function"),
        ("def double(x):\n# %% tests\n    return 1", "assert double(1)", "how saved functions are marked"),
        *(
            (f"def {name}(): return 1", f"assert {name}()", "cannot be replaced")
            for name in ("pay", "rows", "python_exec", "define_function", "produce_output", "invoke")
        ),
    ],
)
async def test_a_bad_definition_changes_nothing(code, tests, problem):
    owner = Learner()
    assert problem in (await read(owner, DOUBLE, define(code, tests)))[1]
    assert [function.source for function in defined_functions(owner).values()] == [SOURCE]


async def test_a_declared_tool_cannot_be_removed_or_replaced_while_hidden():
    owner = Learner()
    assert "not a function that was defined" in await run(owner, calls("remove_function", name="pay"))
    owner.role.tool_filter = ["define_function"]
    assert "cannot be replaced" in await run(owner, define("def pay(): return 1", "assert pay()"))
    assert "must match one of" in await run(owner, DOUBLE)


async def test_functions_and_code_call_each_other_and_the_object_through_the_gate():
    asked, owner = [], Learner()

    async def note(request):
        asked.append(request.tool_name)
        return request.allow()

    settle = define(
        "async def settle(self, n: int):\n    return await self.pay(double(n))", "assert await settle(1)"
    )
    await read(owner, DOUBLE, settle)
    with approve_with(note):
        assert await run(owner, "self.settle(5) + double(0)") == "12"
    assert asked == ["python_exec", "settle", "double", "pay", "double"]


async def test_a_function_runs_in_the_sandbox_and_cannot_recurse_for_ever(tmp_path):
    owner = AdaptiveObject()
    owner.load_functions_source(
        f"def write():\n    open({str(tmp_path / 'a')!r}, 'w')\ndef ping():\n    return self.pong()\n"
        "def pong():\n    return self.ping()"
    )
    written, looped = await read(owner, calls("write"), calls("ping"))
    assert "PermissionError" in written
    assert not [*tmp_path.iterdir()]
    assert "32 deep at most" in looped


async def test_the_flag_alone_does_the_same():
    owner = agentic_object(define_functions=True, imports=["html"])(type("Flagged", (Ledger,), {}))()
    escape = define("def escape(text: str): return html.escape(text)", "assert escape('<') == '&lt;'")
    assert (await read(owner, escape, calls("escape", text=">")))[1] == "&gt;"


async def test_changes_are_events_and_can_be_recorded(tmp_path):
    events, owner = [], AdaptiveObject()
    with observe(events.append), trace.record(tmp_path / "a.ptrace"):
        await read(owner, DOUBLE, calls("remove_function", name="double"))
        owner.load_functions_source(SOURCE)
    spans = [event.span for event in events if isinstance(event, ToolCalled)]
    changes = [event for event in events if isinstance(event, FunctionDefined | FunctionRemoved)]
    assert [(type(event), event.source, event.span) for event in changes] == [
        (FunctionDefined, SOURCE, spans[0]),
        (FunctionRemoved, SOURCE, spans[1]),
        (FunctionDefined, SOURCE, ""),
    ]


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda owner: pickle.loads(pickle.dumps(owner))])
async def test_a_copy_has_the_functions_and_goes_its_own_way(clone):
    owner = Learner()
    await run(owner, DOUBLE)
    twin = clone(owner)
    assert (await read(twin, calls("double", x=1), calls("remove_function", name="double")))[0] == "2"
    assert (list(defined_functions(owner)), defined_functions(twin)) == (["double"], {})


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
async def test_functions_are_saved_and_loaded_as_source(encoding, newline):
    owner, other, path = Learner(), Learner(), Path("functions.py")
    await read(
        owner, DOUBLE, define("#: a note\ndef _two(): return 2\ndef two(): return _two()", "assert two()")
    )
    owner.save_functions(path)
    text = path.read_text("utf-8")
    assert ast.parse(text).body
    path.write_text(text, encoding, newline=newline)
    other.load_functions(path)
    assert defined_functions(other) == defined_functions(owner)
    assert await run(other, "double(two())") == "4"


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("# %% function pay\ndef pay(): pass", "cannot be replaced"),
        ("# %% function a\ndef b(): pass", "has no function 'a'"),
        ("# %% function a\ndef a(:", "In the function a: SyntaxError"),
        ("# %% function a\ndef a(): pass\n# %% function a\ndef a(): pass", "twice"),
        ("".join(f"# %% function f{i}\ndef f{i}(): pass\n" for i in range(100)), "100 functions at most"),
    ],
)
def test_a_bad_file_is_named_and_loads_nothing(bad, problem):
    owner, path = Learner(), Path("bad.py")
    path.write_text(f"{SOURCE}\n{bad}")
    with pytest.raises(ValueError, match=f"bad.py: .*{problem}"):
        owner.load_functions(path)
    assert defined_functions(owner) == {}
