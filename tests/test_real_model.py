"""The library against llama.cpp and a real 2B model."""

from dataclasses import dataclass

import pytest

from peteos import AgenticObject, agentic_object, configure, tool

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]  # The first run downloads the model.


@pytest.fixture(autouse=True, params=["native", "constrained"])
def backend(real_model_url, request):
    settings = {"tool_calling": request.param, "max_tokens": 512, "params": {"temperature": 0}}
    configure(backends=[{"name": "local", "url": real_model_url, **settings}])


class Warehouse(AgenticObject):
    """You run a warehouse. Answer questions about stock with your tools."""

    def __init__(self):
        super().__init__()
        self.asked = []

    @tool
    def find_shelf(self, product: str) -> str:
        """Find the shelf that a product is kept on."""
        self.asked.append("find_shelf")
        return "K7" if "kettle" in product.lower() else "A1"

    @tool
    def count_items(self, shelf: str) -> int:
        """Count the items on a shelf."""
        self.asked.append("count_items")
        return {"K7": 37, "A1": 0}[shelf]


@dataclass
class Stock:
    product: str
    count: int


@agentic_object(invoke_sub_agents=True)
class Shop(AgenticObject):
    """You run a shop. You do not know the stock: ask your sub-agent `warehouse`, then give its answer."""

    def __init__(self):
        super().__init__()
        self.warehouse = Warehouse()


async def test_one_tools_result_feeds_the_next():
    warehouse = Warehouse()
    count = await warehouse.invoke_agent(
        "Find the kettles' shelf, then count the items on it.", output_schema=int
    )
    assert count == 37
    assert set(warehouse.asked) == {"find_shelf", "count_items"}


async def test_a_sub_agents_finding_comes_back_as_a_dataclass():
    shop = Shop()
    stock = await shop.invoke_agent("How many kettles are in stock?", output_schema=Stock)
    assert isinstance(stock, Stock), stock
    assert "kettle" in stock.product.lower()
    assert stock.count == 37
    assert "count_items" in shop.warehouse.asked
