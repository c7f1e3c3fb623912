"""The figures of trials in words. What is unknown is never shown as zero."""

from collections.abc import Callable
from decimal import Decimal
from string import ascii_uppercase

from peteos.debug import Figures
from peteos.trace import Tally
from workbench.widgets.format import duration, tokens
from workbench.widgets.spending import cost

METRICS: dict[str, tuple[str, Callable[[float], str]]] = {
    "steps": ("Steps", lambda n: f"{n:,.1f}".removesuffix(".0")),
    "tokens": ("Tokens", lambda n: tokens(round(n))),
    "dollars": ("Cost", lambda n: cost(Tally(dollars=Decimal(n)))),
    "ns": ("Time", duration),
}
VERDICTS = {
    "running": ("running", "run", "accent"),
    "passed": ("passed", "ok", "ok"),
    "failed": ("failed", "error", "error"),
    "broken": ("broken check", "warning", "warning"),
    "crashed": ("crashed", "warning", "warning"),
    "stopped": ("stopped", "stop", "muted"),
}
"""The label, icon and tint of each."""


def letter(variant: int) -> str:
    return ascii_uppercase[variant]


def in_words(name: str, value: float | None) -> str:
    return "unknown" if value is None else METRICS[name][1](value)


def mean_of(figures: Figures, name: str) -> str:
    return in_words(name, figures.mean(name)) if figures.values[name] else ""


def rate_of(figures: Figures) -> str:
    """Rounding never makes all or none of what is not."""
    if (rate := figures.pass_rate) is None:
        return "not judged" if figures.verdicts.total() > figures.verdicts["running"] else ""
    return f"{min(max(rate, 0.01), 0.99) if 0 < rate < 1 else rate:.0%}"


def left_out(figures: Figures) -> str:
    counts = ((figures.verdicts[name], VERDICTS[name][0]) for name in ("broken", "crashed", "stopped"))
    return ", ".join(f"{label}: {count:,}" for count, label in counts if count)
