"""Turns events into the rows of a trace."""

import hashlib
import itertools
import sqlite3
from collections.abc import Sequence
from typing import Any

from msgspec import to_builtins
from msgspec.structs import astuple, replace

from peteos import events as ev
from peteos._plain import to_json
from peteos.conversation import Message
from peteos.trace.masking import mask
from peteos.trace.rows import PREVIEW_LENGTH, Span, SpanKind

_BIG_TEXT = 1024
_COLUMNS = Span.__struct_fields__[1:]
_UPSERT = "ON CONFLICT (id) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in _COLUMNS[_COLUMNS.index("end_ns") :]
)


def _storable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


def _preview(text: str) -> str:
    return _storable(text if len(text) <= PREVIEW_LENGTH else text[:PREVIEW_LENGTH] + "…")


def _insert(db: sqlite3.Connection, into: str, rows: Sequence[Sequence[Any]], conflict: str = "") -> None:
    # Many rows a statement: executemany would queue for the GIL again after every row.
    for start in range(0, len(rows), 500):
        part = rows[start : start + 500]
        values = ",".join([f"({','.join('?' * len(part[0]))})"] * len(part))
        db.execute(
            f"INSERT INTO {into} VALUES {values} {conflict or 'ON CONFLICT DO NOTHING'}",
            list(itertools.chain.from_iterable(part)),
        )


class _LiveRun:
    def __init__(self, row: Span, clock_offset: int) -> None:
        self.row = row
        self.clock_offset = clock_offset
        self.open: dict[str, Span] = {}
        self.settings = ""


class Batch:
    """The rows that wait to be written, and what must be remembered of unfinished runs."""

    def __init__(self) -> None:
        self._runs: dict[str, _LiveRun] = {}
        self._clear()

    def _clear(self) -> None:
        self._spans: dict[str, Span] = {}
        self._events: list[tuple[Any, ...]] = []
        self._messages: list[tuple[str, str, str]] = []
        self._objects: list[tuple[str, ...]] = []
        self._texts: dict[str, str] = {}
        self._uses: list[tuple[str, str]] = []

    def add(self, event: ev.Event) -> None:
        if isinstance(event, ev.ToolCalled):
            event = replace(event, arguments=mask(event.arguments))
        elif isinstance(event, ev.ToolReturned) and event.edited_arguments:
            event = replace(event, edited_arguments=mask(event.edited_arguments))
        body = to_builtins(event)
        if isinstance(event, ev.MessageAdded | ev.MessageQueued):
            body["message"] = event.message.id
            if isinstance(event, ev.MessageAdded):
                self._add_message(event.message, event.previous)
            else:
                self._add_message(event.message, "")
        self._events.append((event.span, event.seq, event.object, self._pack(body, event.span)))
        if isinstance(event, ev.ObjectSeen):
            place = (event.class_name, event.module, event.role, event.parent, event.path)
            self._objects.append((event.object, *map(_storable, place)))
        else:
            self._fold(event, self._runs.get(event.run) or self._begin(event))

    def write(self, db: sqlite3.Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        with db:
            db.execute("UPDATE changes SET latest = latest + 1")
            change = db.execute("SELECT latest FROM changes").fetchone()[0]
            _insert(db, "events (span, seq, object, body)", self._events)
            link = "ON CONFLICT (id) DO UPDATE SET previous = excluded.previous WHERE excluded.previous != ''"
            _insert(db, "messages (id, previous, body)", self._messages, link)
            _insert(db, "texts (hash, body)", list(self._texts.items()))
            _insert(db, "text_uses", self._uses)
            _insert(db, "objects (id, class_name, module, role, parent, path)", self._objects)
            spans = [(*astuple(span)[1:-1], change) for span in self._spans.values()]
            _insert(db, f"spans ({', '.join(_COLUMNS)})", spans, _UPSERT)
        self._clear()

    def _add_message(self, message: Message, previous: str) -> None:
        body = to_builtins(message)
        for call in body.get("tool_calls", ()):
            call["arguments"] = mask(call["arguments"])
        self._messages.append((message.id, previous, self._pack(body, message.id)))

    def _pack(self, body: Any, owner: str) -> str:
        return to_json(self._move_texts(body, owner)).decode()

    def _move_texts(self, value: Any, owner: str) -> Any:
        if isinstance(value, str) and len(value) > _BIG_TEXT:
            text = _storable(value)
            digest = hashlib.sha256(text.encode()).hexdigest()
            self._texts[digest] = text
            self._uses.append((digest, owner))
            return {"$text": digest}
        if isinstance(value, dict):
            return {key: self._move_texts(inner, owner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self._move_texts(inner, owner) for inner in value]
        return value

    def _begin(self, event: ev.Event) -> _LiveRun:
        parent_id = event.parent_run if isinstance(event, ev.RunStarted) else ""
        parent = self._runs.get(parent_id)
        offset = parent.clock_offset if parent else event.wall_ns - event.mono_ns
        # A run whose parent is not being recorded is listed at the top, so that it can be found.
        root, parent_id = (parent.row.root, parent_id) if parent else (event.run, "")
        start = event.mono_ns + offset
        row = Span(0, event.run, "run", event.run, root, parent_id, event.object, event.cause, "", start)
        self._spans[row.id] = row
        run = self._runs[row.id] = _LiveRun(row, offset)
        return run

    def _fold(self, event: ev.Event, run: _LiveRun) -> None:
        now, row = event.mono_ns + run.clock_offset, run.row

        def begin(id: str, kind: SpanKind, name: str, cause: str, preview: str = "") -> Span:
            span = Span(0, id, kind, row.id, row.root, row.parent_run, row.object, cause, _preview(name), now)
            span.preview = _preview(preview)
            run.open[id] = self._spans[id] = span
            return span

        def end(id: str, status: str, result: str = "") -> Span | None:
            span = run.open.get(id)
            if span is not None:
                span.end_ns, span.status, span.result = now, status, _preview(result)
                self._spans[id] = span
                # A request or call stays at hand for the message that follows it.
                if span.kind not in ("model", "tool"):
                    del run.open[id]
            return span

        match event:
            case ev.MessageAdded(origin="reply" | "result"):
                if span := run.open.pop(event.span, None):
                    span.message = event.message.id
                    if span.kind == "model":
                        span.preview = _preview(event.message.text)
                    self._spans[span.id] = span
            case ev.MessageAdded(origin="prompt" | "reminder"):
                id = f"{row.id}/{event.message.id}"
                begin(id, "message", event.origin, row.id, event.message.text).message = event.message.id
                end(id, "ok")
            case ev.ModelRequested():
                run.settings = event.span if event.settings else run.settings
                begin(event.span, "model", event.model, event.cause).settings = run.settings
                row.requests += 1
                self._spans[row.id] = row
            case ev.ModelReplied():
                span = end(event.span, event.status, event.detail)
                if event.usage:
                    for counted in filter(None, (span, row)):
                        counted.input_tokens += event.usage.input_tokens
                        counted.output_tokens += event.usage.output_tokens
                    self._spans[row.id] = row
            case ev.ToolCalled():
                begin(event.span, "tool", event.name, event.cause, event.arguments)
                row.calls += 1
                self._spans[row.id] = row
            case ev.ToolReturned():
                end(f"{event.span}/approval", "cancelled")
                end(event.span, event.status, event.result)
            case ev.ApprovalAsked():
                call = run.open.get(event.span)
                begin(f"{event.span}/approval", "approval", call.name if call else "", event.span)
            case ev.ApprovalDecided():
                end(f"{event.span}/approval", "ok" if event.allowed else "denied", event.reason)
            case ev.LockWaited():
                begin(f"{row.id}/lock", "lock", event.holder, row.id)
            case ev.LockAcquired():
                end(f"{row.id}/lock", "ok")
            case ev.MessageQueued():
                id = f"{row.id}/{event.message.id}/queue"
                begin(id, "queue", "", event.span, event.message.text).message = event.message.id
            case ev.MessageDrained():
                end(f"{row.id}/{event.message_id}/queue", "ok")
            case ev.RunStarted():
                row.name, row.preview = _preview(event.role.name), _preview(event.prompt)
            case ev.RunFinished():
                for id in [id for id, span in run.open.items() if span.end_ns is None]:
                    end(id, "cancelled")
                run.open[row.id] = row
                end(row.id, event.status, event.result)
                del self._runs[row.id]
