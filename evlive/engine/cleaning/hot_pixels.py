"""Finds pixels that fire on their own, as the stream runs."""

import cv2
import numpy as np

from evlive.engine.tensors.voxels import Columns
from evlive.packets import Array, Size

MEMORY = 0.92  # fraction of a pixel's activity that is kept from one window to the next
MIN_EVENTS = 5
NEIGHBOUR_RATIO = 3
NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
RING_RADIUS = 3  # it clears a cluster of up to 3x3 from any of its pixels
RING_RATIO = 2
MIN_HEAT = 6
ACTIVITY_WEIGHT = 0.25  # beside the drift, for the hot pixels that fire both ways
_SQUARE = np.indices((2 * RING_RADIUS + 1,) * 2).reshape(2, -1) - RING_RADIUS
RING = _SQUARE[:, np.abs(_SQUARE).max(axis=0) == RING_RADIUS, None]


class HotPixelFinder:
    """An edge fires its neighbours too, so a pixel far busier than all of them is faulty."""

    def __init__(self, size: Size) -> None:
        self.activity = np.zeros(size[::-1], np.float32)

    def update(self, pixels: Array) -> Array:
        """Take a window's flat pixel indices, and return those of the hot pixels."""
        self.activity *= MEMORY
        self.activity += np.float32(1e-6)  # or it would decay into slow subnormal numbers
        np.add.at(self.activity.ravel(), pixels, np.float32(1))
        busiest_neighbour = cv2.dilate(self.activity, NEIGHBOURS)
        return np.flatnonzero(self.activity > MIN_EVENTS + NEIGHBOUR_RATIO * busiest_neighbour)


class HotClusterFinder:
    """Hot pixels that touch hide each other, but their counts drift as no brightness can.

    The ON and OFF events of a real scene cancel in time, and its edges reach past any small ring.
    """

    def __init__(self, size: Size) -> None:
        self._drift = np.zeros(size[::-1], np.float32)

    def update(self, net: Array, activity: Array) -> Array:
        """Take a window's signed counts and the recent activity; return flat indices."""
        cv2.addWeighted(self._drift, MEMORY, net, 1, 1e-6, self._drift)
        heat = cv2.scaleAdd(activity, ACTIVITY_WEIGHT, np.abs(self._drift))
        excess = cv2.scaleAdd(cv2.blur(heat, (7, 7)), -RING_RATIO, heat)
        suspects = np.flatnonzero(excess > MIN_HEAT)
        if not len(suspects):
            return suspects
        height, width = heat.shape
        y, x = np.divmod(suspects, width)
        ring = heat[_mirrored(y + RING[0], height), _mirrored(x + RING[1], width)]
        rivals = MIN_HEAT + RING_RATIO * ring >= heat[y, x]
        return suspects[rivals.sum(axis=0) <= 1]  # one rival may be another hot pixel


def hot_pixels_in(events: Columns) -> Array:
    """Return the flat indices of those that these events alone give away."""
    net, total = events.planes(2)
    np.add.at(total.ravel(), events.pixel, np.float32(1))
    np.add.at(net.ravel(), events.pixel, events.sign)
    return HotClusterFinder(events.size).update(net, total)


def _mirrored(places: Array, count: int) -> Array:
    """Fold places beyond the picture back into it."""
    return (count - 1 - np.abs(count - 1 - np.abs(places))).clip(0)
