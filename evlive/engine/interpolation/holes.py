"""Finds the time in which events were lost, as when a recorder drops a message."""

import numpy as np

from evlive.packets import Array

Span = tuple[float, float]  # in fractions of an interval

MIN_HOLE = 0.04  # of the interval
# A scene comes to rest slowly, and noise goes on after a burst. So a hole is this many times as
# long as MANY events take on its busier side, and as a FEW take on its quieter one.
ABRUPTNESS, MANY, FEW = 4, 60, 10


def find_hole(times_us: Array, start_us: int, end_us: int) -> Span | None:
    """Return the span from the first hole of an interval to its last, if it has any.

    The times should reach beyond the interval where they can.
    """
    if len(times_us) <= MANY:
        return None
    edges = np.concatenate([[min(start_us, times_us[0])], times_us, [max(end_us, times_us[-1])]])
    edges = (edges - start_us) / (end_us - start_us)
    spans = []
    for gap in np.flatnonzero(np.diff(edges) > MIN_HOLE).tolist():
        first, last = edges[gap : gap + 2].tolist()
        usual = max(min(_sides(edges, gap, MANY)), max(_sides(edges, gap, FEW)))
        if last - first > ABRUPTNESS * usual and min(last, 1) - max(first, 0) > MIN_HOLE:
            spans.append((max(first, 0), min(last, 1)))
    return (spans[0][0], spans[-1][1]) if spans else None


def _sides(edges: Array, gap: int, count: int) -> tuple[float, float]:
    """Return how long that many events take before and after a gap, or else on average."""
    first, last = edges[gap : gap + 2]
    average = count * (edges[-1] - edges[0] - (last - first)) / len(edges)
    return (
        first - edges[gap - count] if gap > count else average,
        edges[gap + 1 + count] - last if gap + count + 2 < len(edges) else average,
    )
