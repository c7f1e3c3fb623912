"""The source of a target for tests of making and driving objects."""

SHOP = '''
    from __future__ import annotations

    import asyncio, sqlite3, sys, threading
    from collections.abc import Callable
    from dataclasses import dataclass, field
    from enum import Enum
    from typing import NamedTuple

    import pydantic
    from typing_extensions import TypedDict

    from peteos import AgenticObject, agentic_object, tool

    class Size(Enum):
        SMALL = "small"
        LARGE = "large"

    @dataclass
    class Order:
        item: str
        count: int = 1

    class Point(NamedTuple):
        x: int
        y: int

    class Address(TypedDict):
        city: str

    class Clerk(AgenticObject):
        """Serve customers."""

    @agentic_object(auto_approve_tools=["order", "wait"])
    class Shop(AgenticObject):
        """Run a shop."""

        def __init__(self, city: str, db: sqlite3.Connection, size: Size = Size.SMALL, limit=3):
            """Open a shop.

            Args:
                city: Where it stands.
            """
            if not city:
                raise ValueError("A shop needs a city.")
            self.city, self.db, self.size, self.limit = city, db, size, limit
            self.orders = []
            self.clerk = Clerk()
            self.clerk.shop = self

        @classmethod
        def in_memory(cls, city: str) -> Shop:
            return cls(city, sqlite3.connect(":memory:"))

        @property
        def takings(self):
            self.city = "A property ran."

        @tool
        def order(self, item: str, count: int = 1, runner=None):
            """Order an item."""
            if count < 1:
                raise ValueError("Order <b>one</b> at least.")
            self.orders.append(Order(item, count))
            return {"orders": len(self.orders), "by_hand": runner is None}

        @tool
        async def wait(self):
            await asyncio.Event().wait()

        @tool(thread=True)
        def count(self):
            yield from (1, threading.current_thread().name)

        @tool
        async def ask_self(self):
            return await asyncio.gather(self.invoke_agent("Hello"))

        @tool
        async def hire(self):
            self.extra = Clerk()
            return await self.extra.invoke_agent("Hello")

        @tool
        def leave(self):
            sys.exit(3)

    async def open_shop(city: str = "Bergen") -> Shop:
        return Shop.in_memory(city)

    def unrelated() -> int:
        return 1

    class Odd(AgenticObject):
        def __init__(self, a: int = 1, /, b: int = 2, *rest, hook: Callable | None = None, **more):
            self.got = a, b, rest, hook, more

    @dataclass
    class Team(AgenticObject):
        lead: Clerk
        orders: list[Order] = field(default_factory=list)

    class Model(AgenticObject, pydantic.BaseModel):
        size: Size

    night_clerk = Clerk()
    spares = {"north": Clerk()}
'''
