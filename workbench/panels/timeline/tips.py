"""What the timeline says about a span, in tooltips and to screen readers."""

from peteos.trace import Span
from workbench.state import Workspace
from workbench.state.objects import objects_of
from workbench.state.subject import look_of
from workbench.widgets.format import clock, duration, one_line, tokens

_TITLES = {
    "run": "Run of {}",
    "model": "Model request to {}",
    "tool": "Tool {}",
    "approval": "Approval of {}",
    "lock": "Wait for the lock, held by {}",
    "queue": "Queued message",
}
_STATES = {
    ("queue", "running"): "waiting",
    ("queue", "done"): "drained",
    ("queue", "stopped"): "never drained",
    ("approval", "running"): "waiting",
    ("approval", "done"): "allowed",
    ("lock", "running"): "waiting",
}


def describe(workspace: Workspace, span: Span, end: int, origin: int) -> str:
    """`end` is how far the span has come, and `origin` the zero of the axis."""
    state = look_of(workspace, span).label
    state = _STATES.get((span.kind, state), state)
    owner = objects_of(workspace).name(span.object)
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
