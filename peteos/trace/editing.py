"""Renames and deletes the runs of a trace, also while it is being recorded to."""

import os
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from peteos._plain import to_json
from peteos.trace.erasing import ANNOUNCE, DELETED, ENDED, Eraser
from peteos.trace.folding import storable
from peteos.trace.format import AMONG, LIVE_NS, TraceError, open_trace, waiting_at_most
from peteos.trace.rewriting import empty_log, rebuild, stoppable

TITLE_LENGTH = 200
_LIVE = f"""SELECT 1 FROM spans JOIN runs USING (id) JOIN recordings r ON r.id = recording
    WHERE spans.id IN temp.chosen AND end_ns IS NULL AND NOT closed AND abs(? - alive_ns) < {LIVE_NS}"""
# A writer is told each message of a thread once, so it could not store them again for the next turn.
_HOLD = """INSERT OR IGNORE INTO held SELECT messages.id, recording FROM messages
    JOIN spans ON spans.id = messages.span JOIN runs ON runs.id = spans.run
    JOIN recordings r ON r.id = recording
    WHERE runs.id IN temp.chosen AND thread IS NOT NULL AND previous IS NOT NULL AND NOT closed"""


@contextmanager
def _editing(path: str | os.PathLike[str], failure: str) -> Iterator[sqlite3.Connection]:
    path = Path(path).expanduser()
    open_trace(path, write=False).close()  # A writer would create a missing file.
    try:
        with closing(open_trace(path, write=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise TraceError(f"{failure} in {path}: {error}") from error


def rename_run(path: str | os.PathLike[str], run: str, title: str) -> None:
    """Give a run a title of one line. An empty one takes it away."""
    title = storable(" ".join(title.split()))
    if len(title) > TITLE_LENGTH:
        raise TraceError(
            f"A run's title may have {TITLE_LENGTH} characters, and this one has {len(title):,}."
        )
    with _editing(path, "The run was not renamed") as db:
        db.execute("BEGIN IMMEDIATE")
        if not db.execute("UPDATE runs SET title = ? WHERE id = ?", (title, run)).rowcount:
            raise TraceError(f"{path} has no run {run!r}.")
        db.execute("UPDATE changes SET latest = latest + 1")
        db.execute("COMMIT")


def delete_runs(path: str | os.PathLike[str], runs: Collection[str]) -> None:
    """Delete top-level runs with their sub-agents' runs, and erase their bytes. A live one is refused.

    Messages stay while another run's requests hold them, or while their thread may still go on.
    The runs leave the lists at once. Others can record meanwhile, but wait while the file is rebuilt.
    """
    with _editing(path, "Nothing was deleted") as db:
        db.execute("BEGIN IMMEDIATE")
        db.execute(
            f"CREATE TEMP TABLE chosen AS SELECT id FROM spans WHERE kind = 'run' AND root {AMONG}",
            (to_json(list(runs)).decode(),),
        )
        if db.execute(_LIVE, (time.time_ns(),)).fetchall():
            raise TraceError("Nothing was deleted, because a chosen run is still going. Stop it first.")
        db.execute(_HOLD)
        db.execute("DELETE FROM spans WHERE id IN temp.chosen")
        db.execute(ANNOUNCE)
        db.execute("COMMIT")
        _scrub(db, Path(path).expanduser())


def tidy(path: str | os.PathLike[str]) -> None:
    """Close the recordings of killed processes, erase the messages that were held for ended ones, and
    finish a deletion that was cut short.
    """
    with _editing(path, "Deleted messages were not erased") as db:
        if db.execute("SELECT 1 FROM recordings WHERE NOT closed LIMIT 1").fetchall():
            _close_if_alone(db)
        if db.execute(f"SELECT 1 FROM {ENDED} UNION ALL SELECT 1 FROM {DELETED} LIMIT 1").fetchall():
            _scrub(db, Path(path).expanduser())


def _close_if_alone(db: sqlite3.Connection) -> None:
    """An idle writer gives no sign of life, but its open file keeps others from this lock."""
    db.executescript("PRAGMA locking_mode = EXCLUSIVE")
    with waiting_at_most(db, 0), suppress(sqlite3.OperationalError):
        db.execute("UPDATE recordings SET closed = 1 WHERE NOT closed")
    db.executescript("PRAGMA locking_mode = NORMAL")


def _scrub(db: sqlite3.Connection, path: Path) -> None:
    """Erase the rows, and every copy of them in the file and its log."""
    eraser = Eraser(db)
    try:
        with stoppable(path) as stop:
            eraser.erase()
            try:
                rebuild(db, path, stop)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
                    raise
                eraser.shrink()
                empty_log(db)
                rebuild(db, path, stop)
        empty_log(db)
        eraser.finish()
    except sqlite3.Error as error:
        raise TraceError(f"The runs are deleted, but {path} may still hold their bytes: {error}") from error
