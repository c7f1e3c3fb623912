"""Turns a row of spans into bars, at a cost that depends on the pixels and not on the spans.

This is the only state that needs numpy, so it is imported after start-up.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workbench.state.timeline import FAILED, OPEN, Row
from workbench.state.timeline_view import Viewport

MIN_WIDTH = 3
_REACH = 3
_OFF_SCREEN = 4 * MIN_WIDTH


@dataclass(frozen=True, slots=True)
class Bars:
    """Bar `i` covers the pixels `left[i]:right[i]` and stands for the row's spans `first[i]:stop[i]`."""

    left: NDArray[np.int64]
    right: NDArray[np.int64]
    first: NDArray[np.int64]
    stop: NDArray[np.int64]
    tones: NDArray[np.int8]
    failed: NDArray[np.bool_]

    def at(self, x: float) -> int | None:
        """The bar under `x`, or else the nearest within a few pixels."""
        after = bisect_right(self.right, x)
        near = [i for i in (after, after - 1) if 0 <= i < len(self.left)]
        gaps = {i: max(self.left[i] - x, x - self.right[i], 0) for i in near}
        return min((i for i in near if gaps[i] <= _REACH), key=gaps.__getitem__, default=None)

    def holding(self, span: int) -> int | None:
        """The bar that stands for the span with this index."""
        i = bisect_right(self.stop, span)
        return i if i < len(self.stop) and self.first[i] <= span else None


def lay_out(row: Row, view: Viewport, open_end: int) -> Bars | None:
    """The row's bars, or None if it has none in view. Bars never overlap, and each is wide enough to click.

    Time is cut into cells of MIN_WIDTH pixels, and the narrow spans that start in one cell fold into one bar.
    Cells are counted from time zero, so that folds keep their shape while the view pans.
    """
    low, high = bisect_left(row.ends, view.start), bisect_right(row.starts, view.end)
    if low >= high:
        return None
    starts, ends = np.frombuffer(row.starts, np.int64), np.frombuffer(row.ends, np.int64)
    cell = int(MIN_WIDTH * view.ns_per_pixel) + 1

    edges = np.arange(view.start // cell, view.end // cell + 1) * cell
    cuts = np.concatenate(([low], starts[low:high].searchsorted(edges) + low, [high]))
    used = cuts[1:] > cuts[:-1]
    heads, tails = cuts[:-1][used], cuts[1:][used] - 1
    # Only the last span of a cell can reach far beyond it. If it does, it gets a bar of its own.
    keep = np.ones((len(heads), 2), np.bool_)
    keep[:, 1] = (tails > heads) & (ends[tails] - starts[tails] >= 2 * cell)
    first = np.column_stack((heads, tails))[keep]
    stop = np.concatenate((first[1:], [high]))

    times = np.array((starts[first], ends[stop - 1]))
    if times[1, -1] == OPEN:
        times[1, -1] = open_end
    places = np.floor((times - view.start) / view.ns_per_pixel)
    left, right = np.minimum(np.maximum(places, -_OFF_SCREEN), view.width + _OFF_SCREEN).astype(np.int64)
    # A bar that had to be widened pushes the next one along.
    room = np.arange(0, MIN_WIDTH * len(first), MIN_WIDTH)
    left = np.maximum.accumulate(left - room) + room
    right = np.maximum(right, left + MIN_WIDTH)

    tones = np.frombuffer(row.tones, np.int8)[stop - 1]
    # A fold keeps its kind's colour, or one error in a thousand would colour them all.
    tones[stop - first > 1] %= FAILED
    failed = np.zeros(len(first), np.bool_)
    if row.failures:
        before = np.frombuffer(row.failures, np.int64).searchsorted(np.concatenate((first, [high])))
        failed = before[1:] > before[:-1]
    return Bars(left, right, first, stop, tones, failed)


def pixels(
    left: NDArray[np.int64], right: NDArray[np.int64], colors: NDArray[np.uint32], width: int
) -> bytes:
    """One line of `width` 32-bit pixels: each bar in its colour, and zero between them."""
    edges = np.empty(2 * len(left) + 2, np.int64)
    edges[0], edges[1:-1:2], edges[2:-1:2], edges[-1] = 0, left, right, width
    edges = np.minimum(np.maximum(edges, 0), width)
    values = np.zeros(len(edges) - 1, np.uint32)
    values[1::2] = colors
    return values.repeat(edges[1:] - edges[:-1]).tobytes()
