"""The background-activity filter, which a DAVIS346 has on board."""

from itertools import product

import numpy as np

from evlive.packets import Array, events_between, join_events, pick_events

NEIGHBOURS = [each for each in product((-1, 0, 1), repeat=2) if any(each)]
TIME_BITS, COLUMN_BITS = 36, 12  # of a key, which sorts events by pixel and then by time


class BackgroundActivityFilter:
    """Keeps an event if a neighbour fired within `span_us` before it.

    Besides noise, that drops faint and slow edges, and the first events of the others.
    """

    def __init__(self, span_us: int) -> None:
        self._span_us = span_us
        self._recent = join_events([])

    def __call__(self, events: Array) -> Array:
        if not len(events):
            return events
        known = join_events([self._recent, events])
        times_us = known["timestamp"]
        self._recent = events_between(known, times_us[-1] - self._span_us, times_us[-1] + 1)
        keys = _key_of_pixel(known["x"].astype(np.int64), known["y"].astype(np.int64))
        keys += times_us - times_us[0]
        order = np.argsort(keys)
        keys = keys[order]
        is_supported = np.zeros(len(known), bool)
        for right, down in NEIGHBOURS:
            sought = keys + _key_of_pixel(right, down)
            age_us = sought - keys[np.searchsorted(keys, sought) - 1]
            is_supported[order] |= (age_us > 0) & (age_us <= self._span_us)
        return pick_events(events, is_supported[-len(events) :])


def _key_of_pixel(x: Array | int, y: Array | int) -> Array:
    return np.asarray(((y << COLUMN_BITS) + x) << TIME_BITS)
