"""Ties a state signal to the life of the Qt object that listens."""

from collections.abc import Callable
from typing import ParamSpec

from PySide6.QtCore import QObject

from workbench.state import Signal

P = ParamSpec("P")


def listen(owner: QObject, signal: Signal[P], slot: Callable[P, object]) -> None:
    signal.connect(slot)
    owner.destroyed.connect(lambda: signal.disconnect(slot))
