"""How a module says that it can be tried with one click and no backend."""

from typing import Any

from msgspec import Struct

from peteos.backends import Model


class Example(Struct, frozen=True):
    """A host finds it among a target's globals. `model` plays every class of that target."""

    cls: type
    prompt: str
    schema: Any
    """Any `output_schema`, or None."""
    model: Model
