"""Reads a trace by page."""

import sqlite3
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec

from peteos.conversation import Message
from peteos.events import AnyEvent, Event, ModelRequested
from peteos.trace.format import TraceError, open_trace
from peteos.trace.rows import ObjectRow, Span, SpanDetail

_LAST = 2**63 - 1
_SPAN_COLUMNS = ", ".join(Span.__struct_fields__)


class Trace:
    """A trace file, which may still be growing. Unknown ids give None; a bad file raises TraceError.

    To follow it, note `change()`, read, and next time pass the noted value as `since`.
    For the next page, pass the last row's `number` as `after` or `before`.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self._db = open_trace(self.path, write=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def change(self) -> int:
        """Return a counter that rises with each batch that any writer stores."""
        return int(self._rows("SELECT latest FROM changes")[0][0])

    def objects(self, *, after: int = 0, limit: int = 10_000) -> list[ObjectRow]:
        """Return objects in the order that they were first seen."""
        columns = ", ".join(ObjectRow.__struct_fields__)
        query = f"SELECT {columns} FROM objects WHERE number > ? ORDER BY number LIMIT ?"
        return [ObjectRow(*row) for row in self._rows(query, after, limit)]

    def runs(self, *, before: int = _LAST, limit: int = 200) -> list[Span]:
        """Return top-level runs, newest first."""
        where = "kind = 'run' AND parent_run = '' AND number < ? ORDER BY number DESC LIMIT ?"
        return self._spans(where, before, limit)

    def child_runs(self, run: str, *, after: int = 0, limit: int = 200) -> list[Span]:
        """Return the runs that `run` started, oldest first. The `cause` of each is the call."""
        where = "kind = 'run' AND parent_run = ? AND number > ? ORDER BY number LIMIT ?"
        return self._spans(where, run, after, limit)

    def run(self, id: str) -> Span | None:
        """Return a run, with its tokens and counts."""
        return next(iter(self._spans("id = ? AND kind = 'run'", id)), None)

    def items(self, run: str, *, after: int = 0, since: int = 0, limit: int = 200) -> list[Span]:
        """Return what happened in a run, in order: every kind of span but the run itself."""
        where = "run = ? AND kind != 'run' AND number > ? AND +changed > ? ORDER BY number LIMIT ?"
        return self._spans(where, run, after, since, limit)

    def spans(
        self,
        *,
        root: str = "",
        since: int = 0,
        start_ns: int = 0,
        end_ns: int = _LAST,
        after: int = 0,
        limit: int = 10_000,
    ) -> list[Span]:
        """Return the spans that touch a time range, of one top-level run and its sub-agents or of all."""
        # A unary plus steers SQLite: updates are found by change, and a first load goes by number.
        where = "changed > ? AND +number > ?" if since else "+changed > ? AND number > ?"
        where += " AND start_ns <= ? AND (end_ns IS NULL OR end_ns >= ?)"
        values: list[object] = [since, after, end_ns, start_ns]
        if root:
            where += " AND root = ?"
            values.append(root)
        return self._spans(f"{where} ORDER BY {'+' if since else ''}number LIMIT ?", *values, limit)

    def span(self, id: str) -> Span | None:
        """Return a span's row, without its payloads."""
        return next(iter(self._spans("id = ?", id)), None)

    def detail(self, id: str) -> SpanDetail | None:
        """Return a run, request or call with its whole events, which may be large."""
        span = self.span(id)
        return None if span is None else SpanDetail(span, self._events(id))

    def message(self, id: str) -> Message | None:
        """Return a whole message."""
        return self._link(id)[0] if self._rows("SELECT 1 FROM messages WHERE id = ?", id) else None

    def request(self, id: str) -> bytes | None:
        """Return the body that a model span sent, exact but for masked secrets."""
        from peteos.backends import request_body

        span, asked = self.span(id), self._requested(id)
        if span is None or asked is None:
            return None
        holder = self._requested(span.settings)
        if holder is None:
            raise TraceError(f"{self.path} lacks the settings of request {id}.")
        return request_body(asked.dialect, holder.settings, self._sent(asked))

    def _requested(self, id: str) -> ModelRequested | None:
        return next((event for event in self._events(id) if isinstance(event, ModelRequested)), None)

    def _sent(self, asked: ModelRequested) -> list[Message]:
        if asked.trimmed:
            return [self._link(id)[0] for id in asked.trimmed]
        thread: dict[str, Message] = {}
        id = asked.last_message
        while id and id not in thread:
            message, previous = self._link(id)
            thread[id], id = message, previous
        system = [self._link(asked.system)[0]] if asked.system else []
        return [*system, *reversed(thread.values())]

    def _link(self, id: str) -> tuple[Message, str]:
        body, previous = self._one("SELECT body, previous FROM messages WHERE id = ?", id)
        return msgspec.convert(self._unpack(body), Message), previous

    def _events(self, span: str) -> list[Event]:
        events = []
        for (text,) in self._rows("SELECT body FROM events WHERE span = ? ORDER BY seq", span):
            body = self._unpack(text)
            if "message" in body:
                body["message"] = msgspec.to_builtins(self._link(body["message"])[0])
            events.append(msgspec.convert(body, AnyEvent))
        return events

    def _unpack(self, body: str) -> Any:
        return self._restore_texts(msgspec.json.decode(body))

    def _restore_texts(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._restore_texts(inner) for inner in value]
        if not isinstance(value, dict):
            return value
        if "$text" in value:
            return self._one("SELECT body FROM texts WHERE hash = ?", value["$text"])[0]
        return {key: self._restore_texts(inner) for key, inner in value.items()}

    def _spans(self, where: str, *values: object) -> list[Span]:
        return [Span(*row) for row in self._rows(f"SELECT {_SPAN_COLUMNS} FROM spans WHERE {where}", *values)]

    def _one(self, query: str, key: str) -> Any:
        if rows := self._rows(query, key):
            return rows[0]
        raise TraceError(f"{self.path} refers to {key}, which it does not hold.")

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise TraceError(f"{self.path} cannot be read: {error}") from error
