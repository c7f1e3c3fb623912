"""What a search asks for, and the queries on spans that need no index."""

from collections.abc import Sequence

import msgspec

from peteos._plain import to_json
from peteos.trace.folding import storable
from peteos.trace.format import AMONG
from peteos.trace.reader import _KNOWN, Trace
from peteos.trace.rows import Span

ERROR_STATUSES = ("error", "failed", "timeout")
_LONGEST_NS = 2**62


class Query(msgspec.Struct, frozen=True):
    """A span must meet every field that is set."""

    text: str = ""
    """Found anywhere in a text, in any case. No character is special."""
    root: str = ""
    """A top-level run, with its sub-agents."""
    object: str = ""
    kind: str = ""
    tool: str = ""
    statuses: tuple[str, ...] = ()
    """The empty status is that of a span with no end."""
    min_ns: int = 0
    max_ns: int | None = None
    """A span with no end has no duration, and meets neither bound."""

    @property
    def has_filters(self) -> bool:
        return self != Query(self.text)


def numbers_where(trace: Trace, where: str, *values: object) -> list[int]:
    return trace._json(list[int], f"SELECT json_group_array(number) FROM spans WHERE {where}", *values)


def passing(trace: Trace, query: Query, among: Sequence[int] | None = None) -> list[int]:
    """Return the numbers of the spans that meet a query's filters, in any order."""
    longest = None if query.max_ns is None else min(query.max_ns, _LONGEST_NS)
    tests: dict[str, object] = {
        f"number {AMONG}": None if among is None else to_json(among).decode(),
        "root = ?": query.root or None,
        "object = ?": query.object or None,
        "kind = ?": query.kind or None,
        "kind = 'tool' AND name = ?": storable(query.tool) or None,
        f"status {AMONG}": to_json(query.statuses).decode() if query.statuses else None,
        "end_ns - start_ns >= ?": min(query.min_ns, _LONGEST_NS) or None,
        "end_ns - start_ns <= ?": longest,
    }
    asked = {test: value for test, value in tests.items() if value is not None}
    return numbers_where(trace, " AND ".join([*asked, _KNOWN]), *asked.values())


def spans_numbered(trace: Trace, numbers: Sequence[int], *, bare: bool = False) -> list[Span]:
    """Return spans by rising number."""
    where = f"number {AMONG} AND {_KNOWN} ORDER BY number"
    return trace._page("spans", where, to_json(numbers).decode(), len(numbers), bare=bare)


def next_error(trace: Trace, after: Span | None = None, *, backwards: bool = False) -> Span | None:
    """Return the next run, request or call that failed, in the order that they began, going round the end."""
    onward, round_ = ("<", ">=") if backwards else (">", "<=")
    order = "DESC" if backwards else "ASC"
    for side in (onward, round_):
        where = f"number {side} ? AND status IN {ERROR_STATUSES} AND {_KNOWN} ORDER BY number {order}"
        if found := trace._page("spans NOT INDEXED", where, after.number if after else 0, 1):
            return found[0]
    return None


def recent_objects(trace: Trace, limit: int) -> list[str]:
    """Return the ids of the objects that were seen last, oldest first."""
    last = trace._last_number("objects")
    return list(dict.fromkeys(row.id for row in trace.objects(after=last - limit, limit=limit)))
