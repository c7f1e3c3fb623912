"""What the timeline says about a span, in tooltips and to screen readers."""

from peteos.trace import Span
from workbench.widgets.format import clock, duration, one_line, tokens

_TITLES = {
    "run": "Run of {}",
    "model": "Model request to {}",
    "tool": "Tool {}",
    "approval": "Approval of {}",
    "lock": "Wait for the lock, held by {}",
    "queue": "Queued message",
}
_QUEUE_STATES = {"ok": "drained", "cancelled": "never drained", "": "waiting"}


def describe(span: Span, owner: str, end: int, origin: int, live: bool) -> str:
    """`end` is how far the span has come, and `origin` the zero of the axis."""
    state = _QUEUE_STATES.get(span.status, span.status) if span.kind == "queue" else span.status
    if span.end_ns is None:
        state = (state or "in progress") if live else "unfinished"
    lines = [
        _TITLES[span.kind].format(one_line(span.name, 80)),
        f"{owner} · {duration(end - span.start_ns)} · {state}",
        f"Began at {clock(span.start_ns)}, {duration(span.start_ns - origin)} in",
    ]
    if span.input_tokens or span.output_tokens:
        lines.append(f"{tokens(span.input_tokens)} tokens in, {tokens(span.output_tokens)} out")
    if span.preview:
        lines.append(one_line(span.preview, 160))
    if span.result:
        lines.append(f"→ {one_line(span.result, 160)}")
    return "\n".join(lines)


def describe_fold(spans: int, failed: int, ns: int) -> str:
    errors = f", {failed:,} failed" if failed else ""
    return f"{spans:,} spans in {duration(ns)}{errors}\nDouble-click to zoom in."
