"""The user's own trace, which every window records to."""

import logging
import threading
from pathlib import Path

from platformdirs import user_data_path

from peteos.trace import Trace, TraceError, TraceWriter, tidy

_START_SECONDS = 0.2


def store_path() -> Path:
    return user_data_path("peteos", appauthor=False) / "runs.ptrace"


def prepare_store(path: Path) -> None:
    """Make sure that a window can record to this file, and read it. Raises TraceError."""
    if path.is_file() and path.stat().st_size:
        with Trace(path) as trace:
            trace.check()
        tidy_store(path, _START_SECONDS)
    TraceWriter(path).close()


def tidy_store(path: Path, seconds: float) -> None:
    """What is not done in time goes on in the background, or is done at the next start."""

    def work() -> None:
        try:
            tidy(path)
        except TraceError as error:
            logging.getLogger("peteos").info("%s", error)

    thread = threading.Thread(target=work, name="workbench-tidy", daemon=True)
    thread.start()
    thread.join(seconds)
