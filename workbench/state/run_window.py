"""A stretch of one run's items. It slides over the run, so a long run costs no more than a short one."""

from peteos.trace import Span, Trace

SIZE = 240
STEP = SIZE // 3
CHILD_PAGE = 300
_END = 2**62


class RunWindow:
    def __init__(self, trace: Trace, run: Span) -> None:
        self.run = run
        self.opening: list[Span] = []
        """The run's first items, wherever the window is. The prompt and the first request are among them."""
        self.items: list[Span] = []
        self.children: list[Span] = []
        self.has_later = False
        self.has_more_children = False
        self._trace = trace
        self._after = 0
        self._child_limit = CHILD_PAGE
        self._read()

    @property
    def has_earlier(self) -> bool:
        return bool(self.items) and self.items[0].number > self.opening[0].number

    def first(self, kind: str, name: str = "") -> Span | None:
        return next((span for span in self.opening if span.kind == kind and name in ("", span.name)), None)

    def refresh(self) -> None:
        if self.run.end_ns is None or any(child.end_ns is None for child in self.children):
            self._read()

    def to_start(self) -> None:
        self._move(0)

    def to_end(self) -> None:
        if self.has_later:
            self._move(self._back_from(_END, SIZE - STEP))

    def earlier(self) -> None:
        self._move(self._back_from(self.items[0].number, STEP))

    def later(self) -> None:
        self._move(self.items[STEP - 1].number)

    def more_children(self) -> None:
        self._child_limit *= 2
        self._read()

    def include(self, span: Span) -> None:
        """Bring one of the run's items, or one of its sub-agents' runs, into the window."""
        if span.kind == "run":
            while self.has_more_children and self.children[-1].number < span.number:
                self.more_children()
        elif all(item.id != span.id for item in self.items):
            self._move(self._back_from(span.number, STEP))

    def _move(self, after: int) -> None:
        self._after = after
        self._read()

    def _read(self) -> None:
        trace, id = self._trace, self.run.id
        # The run comes first: if it has ended, nothing that is read after it can be missing an item.
        self.run = trace.run(id) or self.run
        items = trace.items(id, after=self._after, limit=SIZE + 1)
        self.items, self.has_later = items[:SIZE], len(items) > SIZE
        self.opening = trace.items(id, limit=8) if self._after else items[:8]
        children = trace.child_runs(id, after=self._after, limit=self._child_limit + 1)
        if self.has_later:
            shown = {item.id for item in self.items}
            children = [run for run in children if run.cause in shown or run.number < items[-1].number]
        self.children = children[: self._child_limit]
        self.has_more_children = len(children) > self._child_limit

    def _back_from(self, number: int, count: int) -> int:
        """The `after` of the page that starts `count` items before `number`."""
        found = self._trace.items_before(self.run.id, before=number, limit=count + 1)
        return found[0].number if len(found) > count else 0
