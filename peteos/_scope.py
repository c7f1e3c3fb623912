"""Things that a `with` block installs, for its own context or for the whole process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

T = TypeVar("T")


class Scope(Generic[T]):
    def __init__(self, name: str) -> None:
        self._local: ContextVar[tuple[T, ...]] = ContextVar(name, default=())
        self._everywhere: tuple[T, ...] = ()
        self._mutex = threading.Lock()

    def get(self) -> tuple[T, ...]:
        """Return what applies here: the process-wide items, then the context's, innermost last."""
        return self._everywhere + self._local.get()

    @contextmanager
    def install(self, item: T, everywhere: bool = False) -> Iterator[None]:
        if everywhere:
            with self._mutex:
                self._everywhere += (item,)
        else:
            self._local.set((*self._local.get(), item))
        try:
            yield
        finally:
            if everywhere:
                with self._mutex:
                    self._everywhere = _without(self._everywhere, item)
            else:
                # Not reset(): a fixture or a notebook cell may leave the block in another context.
                self._local.set(_without(self._local.get(), item))


def _without(items: tuple[T, ...], item: T) -> tuple[T, ...]:
    for index in reversed(range(len(items))):
        if items[index] is item:
            return items[:index] + items[index + 1 :]
    return items
