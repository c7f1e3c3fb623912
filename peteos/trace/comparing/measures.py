"""What one finished run took, in the terms by which runs are compared."""

from decimal import Decimal

from msgspec import Struct

from peteos.trace.finding.summary import summarize
from peteos.trace.ledger import tally_run
from peteos.trace.reader import Trace


class Measure(Struct, frozen=True, gc=False):
    """Each figure includes sub-agents."""

    steps: int
    tokens: int | None
    """In and out. None unless every request's were reported."""
    dollars: Decimal | None
    """None unless every request has a known price."""
    ns: float
    """Without the waits for approvals and at breakpoints."""


def measure_run(trace: Trace, run: str) -> Measure | None:
    """Return None unless the trace has the run to its end."""
    row = trace.run(run)
    if row is None or row.end_ns is None:
        return None
    tally, summary = tally_run(trace, run), summarize(trace, run)
    if tally is None or summary is None:
        return None
    tokens = tally.input_tokens + tally.output_tokens if tally.all_counted else None
    ns = sum(ns for kind, ns in summary.whole.ns.items() if kind not in ("approval", "pause"))
    return Measure(tally.requests, tokens, tally.dollars if tally.all_priced else None, ns)
