"""Gives the sandbox this machine's time zone. In Monty's own, UTC, `date.today()` can be a day off."""

import os
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from time import localtime
from typing import Any


def local_zone() -> Any:
    """Return Monty's `timezone`: a name, which knows summer time, or else today's offset."""
    now = localtime()
    return _zone(os.environ.get("TZ"), now.tm_gmtoff, now.tm_zone)


@lru_cache(maxsize=1)
def _zone(variable: str | None, offset: int, label: str) -> Any:
    from zoneinfo import ZoneInfo

    with suppress(KeyError, ValueError, OSError):
        place = variable or Path("/etc/localtime").resolve(strict=True).as_posix()
        name = place.removeprefix(":").rpartition("zoneinfo/")[2]
        found = datetime.now(ZoneInfo(name)).utcoffset()
        if found is not None and found.total_seconds() == offset:
            return name
    return {"offset_seconds": offset, "name": label}
