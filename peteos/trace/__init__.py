"""Trace files: `record` writes one, and `Trace` reads one by page."""

from peteos.trace.attributes import AttributeHistory, ChangingCall, attribute_history, state_compared
from peteos.trace.comparing.aligning import Comparison, StepPair, compare_runs
from peteos.trace.comparing.measures import Measure, measure_run
from peteos.trace.comparing.steps import Step, original_of, whole_text
from peteos.trace.copying import save_runs
from peteos.trace.editing import TITLE_LENGTH, delete_runs, rename_run, tidy
from peteos.trace.exports.formats import export, save_export
from peteos.trace.exports.otel import OpenTelemetryObserver
from peteos.trace.exports.plan import PlannedTool, ReplayPlan
from peteos.trace.extents import Extent, Extents
from peteos.trace.finding.corpus import MAX_QUERY, Excerpt
from peteos.trace.finding.filters import ERROR_STATUSES, Query, next_error, recent_objects
from peteos.trace.finding.requests import Change, compare_requests, previous_request
from peteos.trace.finding.search import Hit, Results, SearchIndex
from peteos.trace.finding.summary import Share, Summary, summarize
from peteos.trace.format import TraceError, in_memory, memory_path
from peteos.trace.ledger import Ledger, Tally, tally_run
from peteos.trace.payloads import MEDIA_LEFT_OUT
from peteos.trace.prices import load_prices, price_of
from peteos.trace.reader import Trace
from peteos.trace.rows import PREVIEW_LENGTH, ObjectRow, Span, SpanDetail, SpanKind, UnknownEvent
from peteos.trace.switching import SwitchingWriter
from peteos.trace.writer import TraceWriter, record

__all__ = [
    "ERROR_STATUSES",
    "MAX_QUERY",
    "MEDIA_LEFT_OUT",
    "PREVIEW_LENGTH",
    "TITLE_LENGTH",
    "AttributeHistory",
    "Change",
    "ChangingCall",
    "Comparison",
    "Excerpt",
    "Extent",
    "Extents",
    "Hit",
    "Ledger",
    "Measure",
    "ObjectRow",
    "OpenTelemetryObserver",
    "PlannedTool",
    "Query",
    "ReplayPlan",
    "Results",
    "SearchIndex",
    "Share",
    "Span",
    "SpanDetail",
    "SpanKind",
    "Step",
    "StepPair",
    "Summary",
    "SwitchingWriter",
    "Tally",
    "Trace",
    "TraceError",
    "TraceWriter",
    "UnknownEvent",
    "attribute_history",
    "compare_requests",
    "compare_runs",
    "delete_runs",
    "export",
    "in_memory",
    "load_prices",
    "measure_run",
    "memory_path",
    "next_error",
    "original_of",
    "previous_request",
    "price_of",
    "recent_objects",
    "record",
    "rename_run",
    "save_export",
    "save_runs",
    "state_compared",
    "summarize",
    "tally_run",
    "tidy",
    "whole_text",
]
