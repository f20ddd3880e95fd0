"""Finds pixels that fire on their own, as the stream runs."""

import cv2
import numpy as np

from evlive.packets import Array, Size

MEMORY = 0.92  # share of a pixel's activity that is kept from one window to the next
MIN_EVENTS = 5
NEIGHBOUR_RATIO = 3
NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


class HotPixelFinder:
    """An edge fires its neighbours too, so a pixel far busier than all of them is faulty."""

    def __init__(self, size: Size) -> None:
        self._activity = np.zeros(size[::-1], np.float32)

    def update(self, pixels: Array) -> Array:
        """Take a window's flat pixel indices, and return those of the hot pixels."""
        self._activity *= MEMORY
        self._activity += np.float32(1e-6)  # or it would decay into slow subnormal numbers
        np.add.at(self._activity.ravel(), pixels, np.float32(1))
        busiest_neighbour = cv2.dilate(self._activity, NEIGHBOURS)
        return np.flatnonzero(self._activity > MIN_EVENTS + NEIGHBOUR_RATIO * busiest_neighbour)
