"""The tables of a trace file, and how one is opened. docs/traces.md describes them."""

import os
import sqlite3
from pathlib import Path

APPLICATION_ID = 0x50545243
VERSION = 1
_TABLES = """
CREATE TABLE changes (latest INTEGER NOT NULL);
INSERT INTO changes VALUES (0);
CREATE TABLE events (number INTEGER PRIMARY KEY, span TEXT, seq INTEGER, object TEXT, body TEXT,
    UNIQUE (span, seq, object));
CREATE TABLE messages (number INTEGER PRIMARY KEY, id TEXT UNIQUE, previous TEXT, body TEXT);
CREATE TABLE texts (number INTEGER PRIMARY KEY, hash TEXT UNIQUE, body TEXT);
CREATE TABLE text_uses (hash TEXT, owner TEXT, PRIMARY KEY (hash, owner)) WITHOUT ROWID;
CREATE TABLE objects (number INTEGER PRIMARY KEY, id TEXT, class_name TEXT, module TEXT, role TEXT,
    parent TEXT, path TEXT, UNIQUE (id, parent, path));
CREATE TABLE spans (number INTEGER PRIMARY KEY, id TEXT UNIQUE, kind TEXT, run TEXT, root TEXT,
    parent_run TEXT, object TEXT, cause TEXT, name TEXT, start_ns INTEGER, end_ns INTEGER, status TEXT,
    preview TEXT, result TEXT, message TEXT, settings TEXT, input_tokens INTEGER, output_tokens INTEGER,
    requests INTEGER, calls INTEGER, changed INTEGER);
CREATE INDEX spans_by_run ON spans (run);
CREATE INDEX spans_by_root ON spans (root, changed);
CREATE INDEX spans_by_change ON spans (changed);
CREATE INDEX runs_by_parent ON spans (parent_run) WHERE kind = 'run'
"""


class TraceError(Exception):
    """A trace file cannot be read or written."""


def connect(path: Path, mode: str) -> sqlite3.Connection:
    db = sqlite3.connect(
        f"{path.resolve().as_uri()}?mode={mode}",
        uri=True,
        timeout=30,
        isolation_level=None,
        check_same_thread=False,
    )
    db.execute("PRAGMA trusted_schema = OFF")
    return db


def _check(db: sqlite3.Connection, path: Path) -> None:
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise TraceError(f"{path} is not a peteos trace.")
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version != VERSION:
        raise TraceError(f"{path} has trace format {version}; this release reads {VERSION}. Upgrade peteos.")


def _prepare(db: sqlite3.Connection, path: Path) -> None:
    db.execute("BEGIN IMMEDIATE")
    # The size is read under the lock, because another writer may be creating the same file.
    if path.stat().st_size == 0:
        path.chmod(0o600)
        for statement in _TABLES.split(";"):
            db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {VERSION}")
    _check(db, path)
    db.execute("COMMIT")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")


def open_trace(path: Path, *, write: bool) -> sqlite3.Connection:
    """Open a trace; a writer creates a missing one. Any other file is refused and left as it is."""
    db = None
    try:
        if write and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        db = connect(path, "rw" if write else "ro")
        (_prepare if write else _check)(db, path)
    except (OSError, sqlite3.Error, TraceError) as error:
        if db is not None:
            db.close()
        if isinstance(error, TraceError):
            raise
        raise TraceError(f"{path} cannot be opened as a trace: {error}") from error
    return db
