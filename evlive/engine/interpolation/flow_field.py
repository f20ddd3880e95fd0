"""What the network hands to the warper."""

from typing import NamedTuple

import cv2
import numpy as np

from evlive.engine.interpolation.log_intensity import BLOCK
from evlive.packets import Array

# A real pixel's lag and threshold can make steady motion seem to stray this far, at mid-interval.
DOUBT_PIXELS, DOUBT_FRACTION_OF_TRAVEL, MAX_DOUBT_PIXELS = 0.1, 0.1, 0.45
AREA = 7, 7  # in blocks
EASE = 16.0  # corrections fade out within about 1/EASE of the interval from a frame


class FlowField(NamedTuple):
    """How to interpolate an instant. The flow has a value for every block, the rest every pixel."""

    x: Array  # offsets in sensor pixels into the early and the late frame
    y: Array
    weights: Array  # of the early and the late frame as warped, and then of both as they are
    light: Array  # to add, from the events; full scale is 1

    def steadied(self, fraction: float) -> "FlowField":
        """Drop the detours from steady motion that are too small to be believed."""
        travel = [late - early for early, late in (self.x, self.y)]
        detour_x = self.x[0] + fraction * travel[0]
        detour_y = self.y[0] + fraction * travel[1]
        doubt = DOUBT_PIXELS + DOUBT_FRACTION_OF_TRAVEL * cv2.magnitude(travel[0], travel[1])
        doubt = 4 * fraction * (1 - fraction) * np.minimum(doubt, MAX_DOUBT_PIXELS)
        size = cv2.blur(cv2.magnitude(detour_x, detour_y), AREA)
        dropped = np.square(np.square(doubt / np.maximum(size, doubt)))
        return self._replace(x=self.x - dropped * detour_x, y=self.y - dropped * detour_y)


def moved(blocks: Array, x: Array, y: Array) -> Array:
    """Look a plane of blocks up at offsets in sensor pixels."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(blocks, x / BLOCK, y / BLOCK, flags, borderMode=cv2.BORDER_REPLICATE)
