"""Streams of packets, put together in the ways in which callers have them."""

import numpy as np


def in_time_order(frames, events):
    """Each frame follows the events up to its end, as in a camera's recording."""
    cuts = np.searchsorted(events["timestamp"], [frame.end_us for frame in frames])
    *batches, rest = np.split(events, cuts)
    packets = [each for pair in zip(batches, frames, strict=True) for each in pair] + [rest]
    return [each for each in packets if not isinstance(each, np.ndarray) or len(each)]


def in_random_packets(frames, events, rng, most_batches=60):
    """Events are cut anywhere, and each frame comes up to 100 ms before or after its time."""
    cuts = np.sort(rng.integers(len(events), size=rng.integers(most_batches)))
    batches = [each for each in np.split(events, cuts) if len(each)]
    arrivals = np.sort([frame.end_us + rng.integers(-100_000, 100_000) for frame in frames])
    timed = [(each["timestamp"][-1], each) for each in batches]
    timed += zip(arrivals, frames, strict=True)
    return [packet for _, packet in sorted(timed, key=lambda pair: pair[0])]
