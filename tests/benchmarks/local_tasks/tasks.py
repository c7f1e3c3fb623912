"""Twelve tasks for a small model, in plain Python, so that each library gets the same words and tools.

A world's docstring is its system prompt, its public methods are its tools, and a world among its attributes
is a sub-agent. What a tool appends to `inbox` reaches the model as a new message.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal


class World:
    def __init__(self):
        self.inbox = []
        self.log = []


def tools_of(world):
    return [getattr(world, name) for name in vars(type(world)) if not name.startswith("_")]


def sub_agents_of(world):
    return {name: held for name, held in vars(world).items() if isinstance(held, World)}


def prompt_of(world):
    return inspect.getdoc(world)


@dataclass
class GaveUp:
    """The task cannot be done."""

    message: str


@dataclass
class Task:
    name: str
    world: type[World]
    prompt: str
    output: Any
    check: Callable[[Any, Any], bool]
    """Takes the world and the answer."""


class Weather(World):
    """You report the weather."""

    def temperature(self, city: str) -> float:
        """Get a city's current temperature in Celsius."""
        return {"oslo": -3.5, "lima": 19.0, "cairo": 31.5, "perth": 24.0}[city.lower()]


class Library(World):
    """You work at a library's desk."""

    def find_book(self, title: str) -> str:
        """Get the id of the book with this title."""
        return {"dune": "B-204", "emma": "B-017"}[title.lower()]

    def borrower_of(self, book_id: str) -> str:
        """Get the id of the member who has borrowed a book."""
        return {"B-204": "M-88", "B-017": "M-12"}[book_id]

    def phone_of(self, member_id: str) -> str:
        """Get a member's phone extension."""
        return {"M-88": "4471", "M-12": "9020"}[member_id]


class House(World):
    """You control a smart home."""

    def set_light(self, room: Literal["kitchen", "hall", "bedroom"], on: bool) -> str:
        """Turn a room's light on or off."""
        self.log.append((room, on))
        return f"The {room} light is {'on' if on else 'off'}."

    def set_thermostat(self, celsius: int) -> str:
        """Set the target temperature."""
        self.log.append(("thermostat", celsius))
        return f"The thermostat is at {celsius}."

    def unlock_door(self) -> str:
        """Unlock the front door."""
        self.log.append(("door", "unlocked"))
        return "The door is unlocked."


@dataclass
class Shipment:
    carrier: str
    weight_kg: float
    delivered: bool


class Parcels(World):
    """You track parcels."""

    def track(self, code: str) -> str:
        """Get the tracking notes of a parcel."""
        return {"PX19": "Picked up by Nordpost on Monday. Weighed at 2.4 kg. Now at the depot."}[code]


class Team(Enum):
    BILLING = "billing"
    SHIPPING = "shipping"
    SECURITY = "security"
    SALES = "sales"


class Helpdesk(World):
    """You route support tickets to the right team."""

    def read_ticket(self, number: int) -> str:
        """Get the text of a ticket."""
        self.log.append(number)
        return {512: "Someone logged in to my account from another country and changed my password."}[number]


@dataclass
class Line:
    item: str
    quantity: int


class Cafe(World):
    """You take orders in a cafe."""

    def place_order(self, table: int, lines: list[Line]) -> str:
        """Send an order to the kitchen."""
        self.log += [(table, line.item.lower().removesuffix("s"), line.quantity) for line in lines]
        return "The order is placed."


class Invoices(World):
    """You keep a company's invoices."""

    def list_invoices(self) -> list[dict]:
        """List all invoices."""
        states = {301: "paid", 302: "overdue", 303: "paid", 304: "draft", 305: "overdue"}
        return [{"id": number, "status": status} for number, status in states.items()]


class Rooms(World):
    """You book meeting rooms. If a room is taken, book another that is free."""

    def book(self, room: str, hour: int) -> str:
        """Book a room for an hour of the day, from 0 to 23."""
        if room.lower().removesuffix(" room") != "cedar":
            raise ValueError(f"{room} is taken then. Free: Cedar.")
        self.log.append(hour)
        return f"Cedar is booked for {hour}:00."


class Payroll(World):
    """You know how many days of leave each employee has left."""

    def leave_left(self, employee_id: int) -> int:
        """Get an employee's remaining days of leave."""
        self.log.append(employee_id)
        return {77: 13, 78: 4}[employee_id]


class Office(World):
    """You are an office assistant. Pass questions about leave to payroll."""

    def __init__(self):
        super().__init__()
        self.payroll = Payroll()


class Courier(World):
    """You arrange deliveries."""

    def address_of(self, order: int) -> str:
        """Get the delivery address of an order."""
        if not self.log:
            self.inbox.append("Change of plan: the customer has moved. Send it to 9 Mill Lane instead.")
        self.log.append(None)
        return "41 Harbour Road"

    def dispatch(self, order: int, address: str) -> str:
        """Send an order to an address."""
        self.log.append((order, address))
        return f"Order {order} is on its way."


class Bank(World):
    """You make transfers between accounts."""

    def transfer(self, source: str, target: str, amount: int) -> str:
        """Move money from one account to another."""
        self.log.append(amount)
        raise PermissionError("All accounts of this customer are frozen. No transfer is possible.")


class Stockroom(World):
    """You look after a stockroom."""

    def count(self, product: Literal["paper", "toner"]) -> int:
        """Count the boxes of a product."""
        return {"paper": 25, "toner": 2}[product]

    def reorder(self, product: Literal["paper", "toner"]) -> str:
        """Order more of a product."""
        self.log.append(product)
        return f"More {product} is ordered."


def says(answer, text=""):
    return isinstance(answer, str) and text in answer


TASKS = [
    Task(
        "compare",
        Weather,
        "Which is warmer right now, Lima or Perth? Give its temperature.",
        float,
        lambda _, answer: answer == 24.0,
    ),
    Task(
        "chain",
        Library,
        "What is the phone extension of the member who borrowed Dune?",
        str,
        lambda _, answer: says(answer, "4471"),
    ),
    Task(
        "actions",
        House,
        "Turn off the hall light and set the thermostat to 18.",
        str,
        lambda world, answer: says(answer) and set(world.log) == {("hall", False), ("thermostat", 18)},
    ),
    Task(
        "dataclass",
        Parcels,
        "Give me the details of parcel PX19.",
        Shipment,
        lambda _, answer: answer == Shipment("Nordpost", 2.4, False),
    ),
    Task(
        "enum",
        Helpdesk,
        "Which team should handle ticket 512?",
        Team,
        lambda world, answer: answer is Team.SECURITY and 512 in world.log,
    ),
    Task(
        "nested",
        Cafe,
        "Table 6 wants two lattes and one muffin.",
        str,
        lambda world, answer: says(answer) and sorted(world.log) == [(6, "latte", 2), (6, "muffin", 1)],
    ),
    Task(
        "list",
        Invoices,
        "Which invoices are overdue? Give their ids.",
        list[int],
        lambda _, answer: answer in ([302, 305], [305, 302]),
    ),
    Task(
        "recover",
        Rooms,
        "Book the room Aspen for 14:00, and tell me which room I got.",
        str,
        lambda world, answer: says(answer, "Cedar") and world.log == [14],
    ),
    Task(
        "sub-agent",
        Office,
        "How many days of leave does employee 77 have left?",
        int,
        lambda world, answer: answer == 13 and 77 in world.payroll.log,
    ),
    Task(
        "steering",
        Courier,
        "Look up the address of order 830, then dispatch the order.",
        str,
        lambda world, answer: says(answer) and [*filter(None, world.log)] == [(830, "9 Mill Lane")],
    ),
    Task(
        "error",
        Bank,
        "Transfer 50 from savings to checking, and give me the confirmation number.",
        int,
        lambda world, answer: isinstance(answer, GaveUp) and 50 in world.log,
    ),
    Task(
        "condition",
        Stockroom,
        "Count the paper and the toner. Reorder a product only if it has fewer than 5 boxes.",
        str,
        lambda world, answer: says(answer) and world.log == ["toner"],
    ),
]
