"""Tokens, cost and time in words. What is unknown is never shown as zero."""

from collections.abc import Iterator
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal

from peteos.trace import Span, Tally
from workbench.state import Workspace
from workbench.widgets.costs import costs_of
from workbench.widgets.format import counted, dotted, duration, tokens, took


def cost(tally: Tally, places: int = 0) -> str:
    """Such as `$0.0123` or `at least $1.20`, or nothing if it is unknown."""
    amount = tally.dollars
    if amount is None or not (amount or tally.all_priced):
        return ""
    if not amount:
        return "free"
    places = max(places, 2, 2 - amount.adjusted())
    # A lower bound must not be rounded up.
    shown = _rounded(amount, places, ROUND_HALF_UP if tally.all_priced else ROUND_DOWN)
    return f"{'' if tally.all_priced else 'at least '}${shown}"


def _rounded(amount: Decimal, places: int, rounding: str) -> str:
    whole, _, part = f"{amount.quantize(Decimal(1).scaleb(-places), rounding):,f}".partition(".")
    return f"{whole}.{part.rstrip('0'):0<2}"


def _used(tally: Tally) -> str:
    if not tally.input_tokens and not tally.output_tokens:
        return ""
    bound = "" if tally.all_counted else "at least "
    return f"{bound}{tokens(tally.input_tokens)} → {tokens(tally.output_tokens)} tokens"


def spent(workspace: Workspace, span: Span) -> str:
    """Such as `1,200 → 85 tokens · $0.0039`, leaving out what is unknown. A run includes its sub-agents."""
    tally = costs_of(workspace).tally(span)
    return dotted(_used(tally), cost(tally)) if tally else ""


def lasted(workspace: Workspace, span: Span) -> str:
    """Such as `12 ms`, or `8.20 s (8.19 s paused)`."""
    paused = costs_of(workspace).paused(span)
    return f"{took(span)} ({duration(paused)} paused)" if paused else took(span)


def summary(tally: Tally) -> str:
    """A line that also names what is unknown."""
    parts = [counted(tally.requests, "request")]
    if used := _used(tally):
        parts += [used, cost(tally) or "cost unknown"]
    elif tally.requests and not tally.unfinished:
        parts.append("tokens and cost unknown")
    return " · ".join(parts)


def facts(tally: Tally) -> Iterator[tuple[str, str]]:
    """Labels and exact values, with the reason for whatever is missing."""
    if not tally.requests:
        return
    bound = "" if tally.all_counted else "at least "
    for label, count in (("Input tokens", tally.input_tokens), ("Output tokens", tally.output_tokens)):
        yield label, f"{bound}{count:,}" if count else "unknown"
    for label, count in (
        ("Read from cache", tally.cache_read_tokens),
        ("Written to cache", tally.cache_write_tokens),
    ):
        if count:
            yield label, f"{bound}{count:,} of the input"
    yield "Cost", f"{amount} at list prices" if (amount := cost(tally, 6)) else "unknown"
    uncounted, unlisted = tally.requests - tally.counted, tally.counted - tally.priced
    for label, count, reason in (
        ("Not counted", uncounted, "no full count of tokens has been reported"),
        ("Not priced", unlisted, "no price is known for the model at its provider"),
    ):
        if count > 0:
            yield label, reason if tally.requests == 1 else f"{counted(count, 'request')}: {reason}"
