"""Erases what deleted runs leave behind, in turns short enough that writers can go on recording.

A run counts as deleted once its own span is gone. A row in `runs` without a span goes last, so work
that was cut short can be taken up again.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from peteos._plain import new_id
from peteos.trace.sharing import adopt_messages, complete_needed, start_needed

ENDED = "held WHERE recording NOT IN (SELECT id FROM recordings WHERE NOT closed)"
DELETED = "runs WHERE id NOT IN (SELECT id FROM spans)"
ANNOUNCE = "UPDATE changes SET latest = latest + 1, removals = removals + 1"

_TURN_SECONDS = 0.4
_REST_SECONDS = 0.11
"""A writer that waits for the lock tries again every 0.1 s."""
_ROWS = 2000
_TEXTS = 4
"""Each may have many megabytes."""
_PAGES = 2000


class Eraser:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._held = 0.0
        self._marker = new_id()
        self._last_event = self._last_message = 0
        """The references of all up to these are known."""

    def erase(self) -> None:
        """Delete all that no run refers to any more. The work counts as unfinished until `finish`."""
        db = self._db
        db.execute("PRAGMA cache_size = -64000")
        db.execute(f"CREATE TEMP TABLE gone AS SELECT id FROM {DELETED}")
        self._delete("spans", self._choose("spans", "run IN temp.gone"))
        self._delete("events", self._choose("events", "run IN temp.gone"), owner="span")
        with self._writing():
            db.execute("DELETE FROM objects WHERE id NOT IN (SELECT object FROM spans WHERE kind = 'run')")
            unowned = "run = '' AND span NOT IN (SELECT id FROM objects)"
            db.execute(f"DELETE FROM text_uses WHERE owner IN (SELECT span FROM events WHERE {unowned})")
            db.execute(f"DELETE FROM events WHERE {unowned}")
        self._erase_messages()
        unused = "NOT EXISTS (SELECT 1 FROM text_uses WHERE hash = texts.hash)"
        self._delete("texts", self._choose("texts", unused), still=unused, rows=_TEXTS)
        with self._writing():
            adopt_messages(db, "main")
            db.execute("DELETE FROM held WHERE recording IN temp.ended")
            db.execute("DELETE FROM runs WHERE id IN temp.gone")
            db.execute("DELETE FROM recordings WHERE closed AND id NOT IN (SELECT recording FROM runs)")
            db.execute("INSERT INTO runs (id, recording) VALUES (?, '')", (self._marker,))
            db.execute(ANNOUNCE)
        db.commit()

    def finish(self) -> None:
        self._db.execute("DELETE FROM runs WHERE id = ?", (self._marker,))

    def shrink(self) -> None:
        """Give the freed pages back. This is far slower than a rebuild, but needs no room."""
        for _ in range(0, self._db.execute("PRAGMA freelist_count").fetchone()[0], _PAGES):
            with self._timed():
                self._db.executescript(f"PRAGMA incremental_vacuum({_PAGES})")

    def _erase_messages(self) -> None:
        db = self._db
        db.commit()
        db.execute("BEGIN")  # It reads the whole trace, and keeps nobody waiting.
        db.execute(f"CREATE TEMP TABLE ended AS SELECT DISTINCT recording FROM {ENDED}")
        self._note_needed("span IN (SELECT id FROM spans)", "true")
        messages = self._list("messages", "id NOT IN temp.needed")
        lists = self._list("lists", "hash NOT IN temp.needed")
        db.commit()

        def spare() -> None:
            """What was recorded meanwhile, such as a fork, may need some of them after all."""
            self._note_needed(f"number > {self._last_message}", f"number IN temp.{messages}")
            for doomed, table, key in ((messages, "messages", "id"), (lists, "lists", "hash")):
                found = f"SELECT number FROM {table} WHERE {key} IN temp.needed"
                db.execute(f"DELETE FROM {doomed} WHERE number IN ({found})")

        self._delete("messages", messages, owner="id", first=spare)
        self._delete("lists", lists, first=spare)

    def _note_needed(self, messages: str, through: str) -> None:
        db = self._db
        db.execute("DROP TABLE IF EXISTS temp.needed")
        start_needed(db, "main", f"number > {self._last_event}")
        db.execute("INSERT OR IGNORE INTO needed SELECT message FROM held WHERE recording NOT IN temp.ended")
        db.execute(f"INSERT OR IGNORE INTO needed SELECT id FROM messages WHERE {messages}")
        complete_needed(db, "main", through)
        self._last_event = db.execute("SELECT ifnull(max(number), 0) FROM events").fetchone()[0]
        self._last_message = db.execute("SELECT ifnull(max(number), 0) FROM messages").fetchone()[0]

    def _choose(self, table: str, which: str) -> str:
        """Like `_list`, but it ends the turn first, so that no writer waits for the search."""
        self._db.commit()
        return self._list(table, which)

    def _list(self, table: str, which: str) -> str:
        """Return the name of a new temporary table of these rows' numbers."""
        self._db.execute(f"CREATE TEMP TABLE doomed_{table} (number INTEGER PRIMARY KEY)")
        self._db.execute(f"INSERT INTO doomed_{table} SELECT number FROM {table} WHERE {which}")
        return f"doomed_{table}"

    def _delete(
        self,
        table: str,
        doomed: str,
        *,
        owner: str = "",
        still: str = "true",
        rows: int = _ROWS,
        first: Callable[[], object] = lambda: None,
    ) -> None:
        """Delete the rows that `doomed` lists, newest first, so that no message outlasts the one before it.

        `owner` is the column by which they use long texts. A row that no longer meets `still` is spared.
        `first` begins each turn.
        """
        db, part = self._db, f"number IN (SELECT number FROM {doomed} ORDER BY number DESC LIMIT {rows})"
        while db.execute(f"SELECT 1 FROM {doomed} LIMIT 1").fetchall():
            with self._writing(first):
                if owner:
                    db.execute(
                        f"DELETE FROM text_uses WHERE owner IN (SELECT {owner} FROM {table} WHERE {part})"
                    )
                db.execute(f"DELETE FROM {table} WHERE {part} AND {still}")
                db.execute(f"DELETE FROM {doomed} WHERE {part}")

    @contextmanager
    def _writing(self, first: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Join the open transaction, or begin one."""
        if not self._db.in_transaction:
            self._db.execute("BEGIN IMMEDIATE")
            first()
        with self._timed():
            yield

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """End the turn, and rest, once writers have been kept waiting for long enough."""
        began = time.monotonic()
        yield
        self._held += time.monotonic() - began
        if self._held > _TURN_SECONDS:
            self._db.commit()
            time.sleep(_REST_SECONDS)
            self._held = 0.0
