"""Trace files: `record` writes one, and `Trace` reads one by page."""

from peteos.trace.extents import Extent, Extents
from peteos.trace.format import TraceError
from peteos.trace.ledger import Ledger, Tally, tally_run
from peteos.trace.prices import load_prices, price_of
from peteos.trace.reader import Trace
from peteos.trace.rows import PREVIEW_LENGTH, ObjectRow, Span, SpanDetail, SpanKind, UnknownEvent
from peteos.trace.writer import TraceWriter, record

__all__ = [
    "PREVIEW_LENGTH",
    "Extent",
    "Extents",
    "Ledger",
    "ObjectRow",
    "Span",
    "SpanDetail",
    "SpanKind",
    "Tally",
    "Trace",
    "TraceError",
    "TraceWriter",
    "UnknownEvent",
    "load_prices",
    "price_of",
    "record",
    "tally_run",
]
