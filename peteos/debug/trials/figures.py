"""Adds up a group of trials."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import sqrt
from statistics import fmean

from msgspec import Struct

from peteos.debug.trials.commands import Trial, Verdict
from peteos.trace import Measure

_Z = 1.96


class Figures(Struct, frozen=True):
    verdicts: Counter[Verdict]
    values: dict[str, list[float | None]]
    """For each field of `Measure`, that of each trial that ran to its end. None is unknown."""

    @property
    def judged(self) -> int:
        return self.verdicts["passed"] + self.verdicts["failed"]

    @property
    def pass_rate(self) -> float | None:
        return self.verdicts["passed"] / self.judged if self.judged else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's 95% interval for the pass rate."""
        if (rate := self.pass_rate) is None:
            return None
        weight = _Z**2 / self.judged
        middle, half = rate + weight / 2, sqrt(weight * (rate * (1 - rate) + weight / 4))
        return max((middle - half) / (1 + weight), 0), min((middle + half) / (1 + weight), 1)

    def mean(self, name: str) -> float | None:
        """Unknown if any trial's is: the mean of the rest would pass for that of all."""
        known = [value for value in self.values[name] if value is not None]
        return fmean(known) if known and len(known) == len(self.values[name]) else None


def figures_of(trials: Iterable[Trial], measures: Mapping[str, Measure]) -> Figures:
    """`measures` are by run. Crashed and stopped trials would flatter the means, and are left out."""
    figures = Figures(Counter(), {name: [] for name in Measure.__struct_fields__})
    for trial in trials:
        figures.verdicts[trial.verdict] += 1
        if trial.verdict in ("passed", "failed", "broken") and (measure := measures.get(trial.run)):
            for name, values in figures.values.items():
                value = getattr(measure, name)
                values.append(None if value is None else float(value))
    return figures
