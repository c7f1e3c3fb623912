"""Ties a callback to the life of the Qt object that it uses."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from PySide6.QtCore import QObject
from shiboken6 import isValid

from workbench.state import Signal

P = ParamSpec("P")
T = TypeVar("T")


def listen(owner: QObject, signal: Signal[P], slot: Callable[P, object]) -> None:
    signal.connect(slot)
    owner.destroyed.connect(lambda: signal.disconnect(slot))


def while_alive(owner: QObject, take: Callable[[T], object]) -> Callable[[T], object]:
    """For an answer that may come after the owner was closed."""
    return lambda answer: take(answer) if isValid(owner) else None
