"""Trace files: `record` writes one, and `Trace` reads one by page."""

from peteos.trace.copying import save_runs
from peteos.trace.editing import TITLE_LENGTH, delete_runs, rename_run, tidy
from peteos.trace.exports.formats import export, save_export
from peteos.trace.exports.otel import OpenTelemetryObserver
from peteos.trace.extents import Extent, Extents
from peteos.trace.format import TraceError, in_memory, memory_path
from peteos.trace.ledger import Ledger, Tally, tally_run
from peteos.trace.prices import load_prices, price_of
from peteos.trace.reader import Trace
from peteos.trace.rows import PREVIEW_LENGTH, ObjectRow, Span, SpanDetail, SpanKind, UnknownEvent
from peteos.trace.switching import SwitchingWriter
from peteos.trace.writer import TraceWriter, record

__all__ = [
    "PREVIEW_LENGTH",
    "TITLE_LENGTH",
    "Extent",
    "Extents",
    "Ledger",
    "ObjectRow",
    "OpenTelemetryObserver",
    "Span",
    "SpanDetail",
    "SpanKind",
    "SwitchingWriter",
    "Tally",
    "Trace",
    "TraceError",
    "TraceWriter",
    "UnknownEvent",
    "delete_runs",
    "export",
    "in_memory",
    "load_prices",
    "memory_path",
    "price_of",
    "record",
    "rename_run",
    "save_export",
    "save_runs",
    "tally_run",
    "tidy",
]
