"""The tokens of one run, with those of its sub-agents."""

from collections.abc import Callable, Iterator
from functools import partial

from peteos.trace import Span, Trace

_PAGE = 1000


def _paged(read: Callable[..., list[Span]]) -> Iterator[Span]:
    after = 0
    while True:
        page = read(after=after, limit=_PAGE)
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1].number


class RunUsage:
    def __init__(self, trace: Trace, run: str) -> None:
        self.run = run
        self.input_tokens = self.output_tokens = self.requests = 0
        self._trace = trace
        self._runs: dict[str, Span] = {}
        self._change = 0
        self.refresh()

    def refresh(self) -> None:
        """Walk the runs once, and after that read only the rows that changed."""
        since, self._change = self._change, self._trace.change()
        if top := self._runs.get(self.run):
            for span in _paged(partial(self._trace.spans, root=top.root, since=since)):
                if span.kind == "run" and (span.id in self._runs or span.parent_run in self._runs):
                    self._count(span)
        elif top := self._trace.run(self.run):
            waiting = [top]
            for span in waiting:
                if span.id not in self._runs:
                    self._count(span)
                    waiting += _paged(partial(self._trace.child_runs, span.id))

    def _count(self, run: Span) -> None:
        old = self._runs.get(run.id)
        self._runs[run.id] = run
        self.input_tokens += run.input_tokens - (old.input_tokens if old else 0)
        self.output_tokens += run.output_tokens - (old.output_tokens if old else 0)
        self.requests += run.requests - (old.requests if old else 0)
