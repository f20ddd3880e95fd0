"""Finds the time in which events were lost, as when a recorder drops a message."""

import numpy as np

from evlive.packets import Array

Span = tuple[float, float]  # in fractions of an interval

MIN_HOLE = 0.04  # of the interval
# A scene comes to rest slowly. At a hole, events stop or start at such a rate that this many times
# the neighbouring events would have filled it.
NEIGHBOURS, MIN_MISSING = 60, 6


def find_hole(times_us: Array, start_us: int, end_us: int) -> Span | None:
    """Return the span from the first hole of an interval to its last, if it has any.

    The times should reach beyond the interval where they can.
    """
    if len(times_us) <= NEIGHBOURS:
        return None
    length_us = end_us - start_us
    edges = np.concatenate([[min(start_us, times_us[0])], times_us, [max(end_us, times_us[-1])]])
    edges = (edges - start_us) / length_us
    spans = []
    for gap in np.flatnonzero(np.diff(edges) > MIN_HOLE).tolist():
        first, last = edges[gap : gap + 2].tolist()
        before = first - edges[gap - NEIGHBOURS] if gap > NEIGHBOURS else np.inf
        after = edges[gap + 1 + NEIGHBOURS] - last if gap + NEIGHBOURS < len(times_us) else np.inf
        is_abrupt = last - first > MIN_MISSING * min(before, after)
        if is_abrupt and min(last, 1) - max(first, 0) > MIN_HOLE:
            spans.append((max(first, 0), min(last, 1)))
    return (spans[0][0], spans[-1][1]) if spans else None
