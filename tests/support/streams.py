"""Streams of packets, put together in the ways in which callers have them."""

import numpy as np


def in_time_order(frames, events):
    """Each frame follows the events up to its end, as in a camera's recording."""
    cuts = np.searchsorted(events["timestamp"], [frame.end_us for frame in frames])
    *batches, rest = np.split(events, cuts)
    packets = [each for pair in zip(batches, frames, strict=True) for each in pair] + [rest]
    return [each for each in packets if not isinstance(each, np.ndarray) or len(each)]
