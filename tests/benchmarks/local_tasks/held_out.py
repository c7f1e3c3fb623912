"""Twelve more tasks of the same kinds, to be run only on a finished prompt: never tune on these."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from tests.benchmarks.local_tasks.tasks import GaveUp, Task, World, says


class Grocer(World):
    """You know a grocer's prices."""

    def price(self, fruit: str) -> int:
        """Get the price of one fruit, in cents."""
        return {"mango": 140, "kiwi": 55}[fruit.lower().removesuffix("s")]


class Airport(World):
    """You help passengers at an airport."""

    def flight_of(self, booking: str) -> str:
        """Get the flight number of a booking."""
        return {"QZ7": "LH402"}[booking]

    def gate_of(self, flight: str) -> str:
        """Get the gate that a flight leaves from."""
        return {"LH402": "C19"}[flight]


class Player(World):
    """You control a music player."""

    def play(self, album: str) -> str:
        """Play an album."""
        self.log.append(album.lower())
        return f"{album} is playing."

    def set_volume(self, percent: int) -> str:
        """Set the volume."""
        self.log.append(percent)
        return f"The volume is {percent}%."

    def clear_library(self) -> str:
        """Delete all saved albums."""
        self.log.append("cleared")
        return "The library is empty."


@dataclass
class Pet:
    name: str
    age: int
    vaccinated: bool


class Vet(World):
    """You keep a vet's records."""

    def record(self, number: int) -> str:
        """Read a patient's record."""
        return {44: "Biscuit, a beagle, six years old. All vaccinations are up to date."}[number]


class Mood(Enum):
    POSITIVE = "positive"
    NEUTRAL = "neutral"
    NEGATIVE = "negative"


class Reviews(World):
    """You sort a hotel's reviews."""

    def review_by(self, guest: str) -> str:
        """Get a guest's review."""
        self.log.append(guest)
        return "The room was cold, and nobody answered the phone. Never again."


@dataclass
class Day:
    year: int
    month: int
    day: int


class Diary(World):
    """You keep a diary."""

    def add_event(self, title: str, date: Day) -> str:
        """Add an event to the diary."""
        self.log.append(date)
        return "Added."


class Servers(World):
    """You watch a company's servers."""

    def disk_usage(self) -> dict:
        """Get how full each server's disk is, in percent."""
        return {"atlas": 41, "borg": 97, "cobalt": 93, "delta": 12}


class Files(World):
    """You answer questions from the user's files."""

    def read_file(self, name: str) -> str:
        """Read a file."""
        if name != "budget_v2.txt":
            raise FileNotFoundError(f"There is no {name}. Did you mean budget_v2.txt?")
        return "Travel: 800. Food: 350. Rent: 1200."


class Garage(World):
    """You know the mileage of the company's vans."""

    def mileage(self, van: int) -> int:
        """Get a van's mileage."""
        self.log.append(van)
        return {3: 58210}[van]


class Fleet(World):
    """You manage a fleet. The garage knows about the vans."""

    def __init__(self):
        super().__init__()
        self.garage = Garage()


class Printer(World):
    """You run a print shop."""

    def check_paper(self) -> str:
        """Check that there is paper."""
        if not self.log:
            self.inbox.append("Sorry, make that 35 copies.")
        self.log.append(None)
        return "There is plenty of paper."

    def print_flyer(self, copies: int) -> str:
        """Print the flyer."""
        self.log.append(copies)
        return f"{copies} copies are printed."


class Census(World):
    """You answer questions from a town's register."""

    def age_of(self, resident: int) -> int:
        """Get a resident's age."""
        self.log.append(resident)
        raise LookupError(f"There is no resident {resident}.")


class Greenhouse(World):
    """You look after a greenhouse."""

    def soil(self, bed: Literal["north", "south"]) -> str:
        """Check a bed's soil."""
        return {"north": "dry", "south": "wet"}[bed]

    def water(self, bed: Literal["north", "south"]) -> str:
        """Water a bed."""
        self.log.append(bed)
        return f"The {bed} bed is watered."


TASKS = [
    Task(
        "compare",
        Grocer,
        "What do a mango and a kiwi cost together, in cents?",
        int,
        lambda _, answer: answer == 195,
    ),
    Task(
        "chain",
        Airport,
        "My booking is QZ7. Which gate do I go to?",
        str,
        lambda _, answer: says(answer, "C19"),
    ),
    Task(
        "actions",
        Player,
        "Play Blue Train at volume 30.",
        str,
        lambda world, answer: says(answer) and set(world.log) == {"blue train", 30},
    ),
    Task("dataclass", Vet, "Summarise patient 44.", Pet, lambda _, answer: answer == Pet("Biscuit", 6, True)),
    Task(
        "enum",
        Reviews,
        "How does guest G5 feel about the stay?",
        Mood,
        lambda world, answer: answer is Mood.NEGATIVE and "G5" in world.log,
    ),
    Task(
        "nested",
        Diary,
        "Put the dentist in for 9 March 2031.",
        str,
        lambda world, answer: says(answer) and world.log == [Day(2031, 3, 9)],
    ),
    Task(
        "list",
        Servers,
        "Name the servers whose disks are over 90% full.",
        list[str],
        lambda _, answer: answer in (["borg", "cobalt"], ["cobalt", "borg"]),
    ),
    Task(
        "recover",
        Files,
        "How much is set aside for food in budget.txt?",
        int,
        lambda _, answer: answer == 350,
    ),
    Task("sub-agent", Fleet, "What is the mileage of van 3?", int, lambda _, answer: answer == 58210),
    Task(
        "steering",
        Printer,
        "Check the paper, then print 20 copies of the flyer.",
        str,
        lambda world, answer: says(answer) and [*filter(None, world.log)] == [35],
    ),
    Task(
        "error",
        Census,
        "How old is resident 9001?",
        int,
        lambda world, answer: isinstance(answer, GaveUp) and 9001 in world.log,
    ),
    Task(
        "condition",
        Greenhouse,
        "Check both beds, and water any that is dry.",
        str,
        lambda world, answer: says(answer) and world.log == ["north"],
    ),
]
