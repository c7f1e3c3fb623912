"""How much of a run, request or call was spent paused in a debugger."""

from peteos.trace.reader import Trace
from peteos.trace.rows import Span


class PausedTime:
    def __init__(self, trace: Trace) -> None:
        self.count = 0
        self._trace = trace
        self._within: dict[str, list[tuple[int, int]]] = {}
        self._outer: dict[str, str] = {}

    def add(self, pause: Span) -> None:
        """Count a pause that has ended, for its own step and for all that waited for that step."""
        if pause.end_ns is None:
            return
        self.count += 1
        id, seen = pause.cause or pause.run, set()
        while id and id not in seen:  # A damaged file may have a cycle.
            seen.add(id)
            self._within.setdefault(id, []).append((pause.start_ns, pause.end_ns))
            if id not in self._outer:
                span = self._trace.span(id)
                self._outer[id] = (span.cause or span.run) if span else ""
            id = self._outer[id]

    def of(self, span: Span) -> int:
        """In nanoseconds, or 0 while it is open. Sub-agents that were paused at once count once."""
        if span.end_ns is None:
            return 0
        total, reached = 0, span.start_ns
        for start, end in sorted(self._within.get(span.id, ())):
            end = min(end, span.end_ns)
            total += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return total
