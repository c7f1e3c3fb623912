"""Reads only where spans lie in time, in slices small enough to take between two frames."""

from collections.abc import Collection
from operator import attrgetter
from typing import Annotated, get_args

import msgspec

from peteos._plain import to_json
from peteos.trace.format import AMONG, TraceError
from peteos.trace.reader import Trace
from peteos.trace.rows import Span, SpanKind

_Time = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_COLUMNS = "number, kind, object, root, substr(name, 1, 80), status, start_ns, end_ns"
# Kinds that a later release adds are left out too.
_DRAWN = f"kind IN {tuple(kind for kind in get_args(SpanKind) if kind != 'message')}"
# How many rows of other runs a slice may pass over for each row that it may return.
_SCAN_FACTOR = 5


class Extent(msgspec.Struct, array_like=True, gc=False):
    """The fields of a `Span` that it takes to draw it. The name is cut at 80 characters."""

    number: int
    kind: SpanKind
    object: str
    root: str
    name: str
    status: str
    start_ns: _Time
    end_ns: _Time | None


class Extents:
    """A cursor over the spans of one top-level run, or of all. Prompts take no time and are left out."""

    def __init__(self, trace: Trace, root: Span | None = None) -> None:
        self.behind = True
        """Whether the last `read` left rows unread."""
        self._trace = trace
        self._root = root.id if root else ""
        self._after = root.number - 1 if root else 0

    def read(self, limit: int) -> list[Extent]:
        """Return the next spans, oldest first. The list may be empty while `behind` is still true."""
        last = self._trace._last_number("spans")
        stop = min(last, self._after + _SCAN_FACTOR * limit)
        where = f"number > ?1 AND number <= ?2 AND {_DRAWN} AND ?3 IN ('', root) ORDER BY number LIMIT ?4"
        found = self._select(where, self._after, stop, self._root, limit)
        self._after = found[-1].number if len(found) == limit else stop
        self.behind = self._after < last
        return found

    def ended(self, numbers: Collection[int]) -> list[Extent]:
        """Return those of these spans that have ended."""
        where = f"number {AMONG} AND end_ns IS NOT NULL"
        return self._select(where, to_json(list(numbers)).decode()) if numbers else []

    def span(self, number: int) -> Span | None:
        """Return the whole row of an extent."""
        id = self._trace._value("SELECT id FROM spans WHERE number = ?", number)
        return self._trace.span(id) if id else None

    def _select(self, where: str, *values: object) -> list[Extent]:
        # One row holds them all, because sqlite3 queues for the GIL again after every row.
        query = f"SELECT json_group_array(json_array({_COLUMNS})) FROM (SELECT * FROM spans WHERE {where})"
        try:
            found = msgspec.json.decode(self._trace._value(query, *values), type=list[Extent])
        except msgspec.DecodeError as error:
            raise TraceError(f"{self._trace.path} holds a damaged span: {error}") from error
        return sorted(found, key=attrgetter("number"))
