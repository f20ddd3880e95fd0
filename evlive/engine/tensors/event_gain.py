"""Learns, as the stream runs, how far a single pixel's count of events can be believed."""

import cv2
import numpy as np

from evlive.engine.sensor.contrast import LOG_INTENSITY
from evlive.packets import Array

USUAL_GAIN = 0.2
MAX_GAIN = 0.7
PRIOR_WEIGHT = 0.004  # as much weight as this many events a pixel
MEMORY = 0.8
# The fraction of the exposure that comes after each of its bins.
FRACTION_AFTER = np.array([1, 0.75, 0.5, 0.5, 0.25, 0], np.float32)


class EventGain:
    """Regresses each pixel's change between frames on its events between them.

    The slope scales the networks' event bins. It is the contrast threshold, shrunk by the counts'
    noise, so events that explain little also get little weight.
    """

    def __init__(self) -> None:
        self._previous: tuple[Array, Array] | None = None
        self._agreement = self._evidence = 0.0

    def update(self, luma: Array, since_middle: Array, exposure: Array) -> float:
        """`since_middle` is the signed count since the previous frame's mid-exposure."""
        log_frame = cv2.LUT(luma, LOG_INTENSITY)
        bins = exposure.reshape(len(FRACTION_AFTER), -1)
        # A frame is the mean over its exposure; count events from that mean to the end and middle.
        to_end = np.einsum("b,bp->p", 1 - FRACTION_AFTER, bins)
        to_middle = to_end - bins[3] - bins[4] - bins[5]
        if self._previous is not None:
            previous_log, previous_to_middle = self._previous
            counted = since_middle.ravel() - to_end + previous_to_middle
            change = (log_frame - previous_log).ravel()
            change -= change.mean()  # auto-exposure changes frames and fires no event
            self._agreement = MEMORY * self._agreement + _mean_product(counted, change)
            self._evidence = MEMORY * self._evidence + _mean_product(counted, counted)
        self._previous = log_frame, to_middle
        estimate = (self._agreement + PRIOR_WEIGHT * USUAL_GAIN) / (self._evidence + PRIOR_WEIGHT)
        return min(max(estimate, 0.0), MAX_GAIN)


def _mean_product(first: Array, second: Array) -> float:
    # einsum, since BLAS would wake a thread pool that then spins against the network's.
    return float(np.einsum("p,p->", first, second)) / len(first)
