from __future__ import annotations

import gc
import sys
import weakref
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Generic, Literal, TypeVar

import pytest
from pydantic import Field

from peteos import AgenticObject, tool
from peteos.errors import ToolDefinitionError
from peteos.testing import ScriptedModel, answers
from tests.support.agents import Total, result_of

T = TypeVar("T")
V = TypeVar("V")


def make_class(limit, unrelated=None):
    @dataclass
    class Line:
        count: int

    @dataclass
    class Order:
        lines: list[Line]

    class Shop(AgenticObject):
        @tool
        def place(self, order: Order, days: Annotated[int, Field(le=limit)]):
            return order.lines[0].count * days

    return Shop


async def test_a_tool_may_name_the_locals_of_a_function_that_has_returned():
    shop = make_class(3)()
    assert await result_of(shop, "place", order={"lines": [{"count": 2}]}, days=3) == "6"
    assert "less than or equal to 3" in await result_of(shop, "place", order={"lines": []}, days=4)


@pytest.mark.usefixtures("quick_gc")
def test_other_locals_are_not_kept_alive():
    unrelated = Total(1)
    alive, cls = weakref.ref(unrelated), make_class(3, unrelated)
    del unrelated
    gc.collect()
    assert cls()
    assert alive() is None


async def test_an_answer_may_nest_local_types():
    @dataclass
    class Leaf:
        size: int

    @dataclass
    class Tree:
        leaves: list[Leaf]

    with ScriptedModel(answers([Tree([Leaf(1)])])):
        assert await AgenticObject().invoke_agent("Go.", list[Tree]) == [Tree([Leaf(1)])]


async def test_a_class_lends_its_aliases_and_constants_but_not_its_fields():
    class Diary(AgenticObject):
        Mode = Literal["short", "long"]
        MOST = 2
        date = None

        @tool
        def read(self, mode: Mode, day: date, pages: Annotated[int, Field(le=MOST)] = 1):
            return [mode, day.year]

    assert await result_of(Diary(), "read", mode="short", day=date(2020, 1, 2)) == '["short",2020]'
    assert "Invalid" in await result_of(Diary(), "read", mode="other", day=date(2020, 1, 2))


async def test_a_subclass_fills_in_the_type_variables_of_its_bases():
    class Store(AgenticObject, Generic[T]):
        @tool
        def put(self, item: T, more: list[T] | None = None):
            return repr([item, more])

    class Batches(Store[list[V]]):
        pass

    class Totals(Batches[Total]):
        pass

    batch = [Total(1)]
    assert await result_of(Totals(), "put", item=batch, more=[batch]) == repr([batch, [batch]])
    assert await result_of(Store(), "put", item=1) == "[1, None]"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="The syntax is newer.")
async def test_type_parameters_and_type_statements():
    source = """
type Totals = list[Total]
class Store[K](AgenticObject):
    @tool
    def put[W](self, item: K, other: W, totals: Totals):
        return repr([item, other, totals])
"""
    names = dict(globals())
    exec(source, names)

    class Kept(names["Store"][Total]):
        pass

    assert await result_of(Kept(), "put", item=Total(1), other=2, totals=[]) == repr([Total(1), 2, []])
    with ScriptedModel(answers([Total(1)])):
        assert await Kept().invoke_agent("Go.", names["Totals"]) == [Total(1)]


@pytest.mark.parametrize("schema", [Total(1), "thread-1", {"type": "object"}, len])
async def test_a_value_is_no_output_schema(schema):
    with pytest.raises(ToolDefinitionError, match="takes a type"):
        await AgenticObject().invoke_agent("Go.", schema)
