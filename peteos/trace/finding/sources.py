"""Reads the texts of a trace's events and messages, each with the number of the span that shows it."""

from collections.abc import Iterator
from typing import Any

from peteos.trace.reader import Trace

_ROWS = 500
# Ids, clocks and enumerations. Every other field is text, so that a new kind of event is searched too.
_NOT_TEXT = frozenset(
    """kind seq wall_ns mono_ns run object span cause parent_run parent previous origin status usage step
    system last_message trimmed dialect call_id message_id $message id tool_call_id type
    pause replaces message_ids""".split()  # noqa: SIM905
)
_PAGE = "SELECT '[' || ifnull(group_concat('[' || owner || ',' || body || ']'), '') || ']' FROM ({})"
_QUERIES = {
    "events": """SELECT s.number AS owner, e.body FROM events e CROSS JOIN spans s ON s.id = e.span
        WHERE e.number > ? AND e.number <= ?""",
    # A queued message and a reminder have a span of their own. A prompt is found as its run.
    "messages": """SELECT CASE WHEN m.body NOT LIKE '{"role":"user"%' THEN s.number ELSE coalesce(
            (SELECT number FROM spans WHERE id = s.run || '/' || m.id || '/queue'),
            (SELECT number FROM spans WHERE id = s.run || '/' || m.id AND name != 'prompt'),
            s.number) END AS owner, m.body
        FROM messages m CROSS JOIN spans s ON s.id = m.span WHERE m.number > ? AND m.number <= ?""",
}
_Rows = list[tuple[int, dict[str, Any]]]


class Source:
    """A cursor over the `events` or the `messages` table."""

    def __init__(self, table: str) -> None:
        self._table = table
        self.read = self.last = 0
        """The numbers of the last row that was read, and of the last that `look` saw."""

    def look(self, trace: Trace) -> None:
        self.last = max(trace._last_number(self._table), self.read)

    def take(self, trace: Trace) -> _Rows:
        """Return the next rows, each as a span's number and a body."""
        page = f"SELECT number FROM {self._table} WHERE number > ? ORDER BY number LIMIT {_ROWS}"
        stop = trace._value(f"SELECT max(number) FROM ({page})", self.read) or self.last
        rows = trace._json(_Rows, _PAGE.format(_QUERIES[self._table]), self.read, stop)
        self.read, self.last = stop, max(stop, self.last)
        return rows


def texts_of(body: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each text. One named `$text` is the hash of a long one."""
    for name, value in body.items():
        if name in _NOT_TEXT:
            continue
        if type(value) is str:
            if value and name != "role":
                yield name, value
        elif type(value) is dict:
            if name != "url":  # Only data is that long.
                yield from texts_of(value)
        elif type(value) is list:
            for item in value:
                if type(item) is dict:
                    yield from texts_of(item)
