"""Cleans a table with code that the model writes. The rows never enter the conversation."""

import asyncio
import csv
from dataclasses import dataclass

from peteos import AgenticObject, agentic_object, sandbox, tool

SAMPLE = """\
product,price
 Green Tea ,4.50
green tea,4.50
JAM,"7,00"
Honey,n/a
"""


@dataclass
class Product:
    name: str
    cents: int


@dataclass
class Report:
    kept: int
    dropped: int


@agentic_object(allow_code_execution=True, max_steps=8)
class DataCleaner(AgenticObject):
    """You clean a price list with code. Keep each product once, in lower case, and only with a price."""

    def __init__(self, table: str = SAMPLE) -> None:
        self.raw = list(csv.DictReader(table.splitlines()))
        self.clean: list[Product] = []

    @tool
    def peek(self) -> list[dict[str, str]]:
        """The first two rows."""
        return self.raw[:2]

    @sandbox
    def rows(self) -> list[dict[str, str]]:
        """Every row, as it was read."""
        return self.raw

    @sandbox
    def save(self, products: list[Product]) -> None:
        """Keep these as the clean table."""
        self.clean = products


if __name__ == "__main__":
    cleaner = DataCleaner()
    print(asyncio.run(cleaner.invoke_agent("Clean the price list.", Report)))
    print(cleaner.clean)
