"""A café's stockroom, with a bug for docs/tutorial.md to find. Its tools are real; its model is a script."""

from dataclasses import dataclass

from stockroom_model import MODEL

from peteos import AgenticObject, agentic_object, tool
from peteos.debug import Example

DELIVERIES = {
    17: [
        {"item": "coffee", "packs": 4, "per_pack": 1},
        {"item": "lemonade", "packs": 3, "per_pack": 12},
    ],
}


@dataclass
class Booking:
    """The delivery that was booked, and how many lines it had."""

    delivery: int
    lines: int


@agentic_object(auto_approve_tools=["read_delivery", "add_stock"])
class Stockroom(AgenticObject):
    """You book a café's deliveries. Read the delivery, then add each line's packs to the stock."""

    def __init__(self) -> None:
        self.stock = {"coffee": 2, "lemonade": 5}

    @tool
    def read_delivery(self, number: int) -> list[dict[str, str | int]]:
        """Get the lines of a delivery."""
        if number not in DELIVERIES:
            raise LookupError(f"There is no delivery {number}.")
        return DELIVERIES[number]

    @tool
    def add_stock(self, item: str, count: int) -> int:
        """Add to an item's stock, and get its new level."""
        self.stock[item] = self.stock.get(item, 0) + count
        return self.stock[item]


EXAMPLE = Example(Stockroom, "Book delivery 17.", Booking, MODEL)
