"""Trace files: `record` writes one, and `Trace` reads one by page."""

from peteos.trace.extents import Extent, Extents
from peteos.trace.format import TraceError
from peteos.trace.reader import Trace
from peteos.trace.rows import PREVIEW_LENGTH, ObjectRow, Span, SpanDetail, SpanKind, UnknownEvent
from peteos.trace.writer import TraceWriter, record

__all__ = [
    "PREVIEW_LENGTH",
    "Extent",
    "Extents",
    "ObjectRow",
    "Span",
    "SpanDetail",
    "SpanKind",
    "Trace",
    "TraceError",
    "TraceWriter",
    "UnknownEvent",
    "record",
]
