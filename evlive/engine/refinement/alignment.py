"""Finds where the pixels of other frames fall in one result, to a small fraction of a pixel.

It aligns results and not frames, since they are far less aliased.
"""

from typing import Self

import cv2
import numpy as np

from evlive.engine.motion.flow import FlowEstimator
from evlive.engine.motion.paths import halved, in_view, pixel_grid, sampled
from evlive.packets import Array

GRID = 4  # the fine grid has this many pixels a side to each of the sensor's
SMOOTHING = 0.5  # in sensor pixels
LIGHT_WINDOW = 15, 15  # what a whole window gains or loses is light, and not motion
OUTLIER = 6.0  # an error of this many grey levels counts half
# Flow is solved for cells of two pixels a side. Where a window has no texture, a wide one decides.
WINDOW_SIGMA, WIDE_WINDOW, WIDE_WEIGHT = 1.8, (15, 15), 0.05
DAMPING = 0.1


def on_grid(places: Array) -> Array:
    """Turn the sensor's coordinates into those of the fine grid."""
    return cv2.addWeighted(places, GRID, places, 0, (GRID - 1) / 2)


class Template:
    """A grey result on the fine grid, smoothed and reduced to the sensor's size."""

    def __init__(self, result: Array) -> None:
        self.size = result.shape[1] // GRID, result.shape[0] // GRID
        self.image = sampled(smoothed(result), on_grid(pixel_grid(self.size)))
        self._slopes = [
            cv2.Sobel(self.image, -1, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1))
        ]

    def flow_to(self, other: Self, target: Array) -> Array | None:
        """Return the flow into an adjacent result, or None if they are of different scenes."""
        estimator = FlowEstimator(self.size, fine=True)
        pair = (cv2.convertScaleAbs(each.image) for each in (other, self))
        _, flow = (estimator.update(each, flickers=True) for each in pair)
        if flow is None:
            return None
        return self.improved(cv2.resize(cv2.merge(list(flow)), self.size), target)

    def improved(self, flow: Array, target: Array) -> Array:
        """Take one step with a flow from these pixels into a `smoothed` result."""
        places = pixel_grid(self.size) + flow
        error = self.image - sampled(target, on_grid(places))
        error -= cv2.blur(error, LIGHT_WINDOW)
        weight = in_view(places) / (1 + error * error * np.float32(OUTLIER**-2))
        # Solving for the whole flow, not a step, also smooths the flow's own noise.
        dx, dy = self._slopes
        u, v = cv2.split(flow)
        return lucas_kanade(error + dx * u + dy * v, dx, dy, weight, DAMPING, halved(flow))


def smoothed(result: Array) -> Array:
    return cv2.GaussianBlur(result.astype(np.float32), (0, 0), GRID * SMOOTHING)


def chained(first: Array, second: Array) -> Array:
    """Return the flow that follows one and then the other."""
    return first + sampled(second, pixel_grid((first.shape[1], first.shape[0])) + first)


def lucas_kanade(
    change: Array, dx: Array, dy: Array, weight: Array, damping: float, guess: Array | None = None
) -> Array:
    """Return the flow that explains a change. The damping draws it to a `guess` for each cell."""
    along_x, along_y = weight * dx, weight * dy
    products = along_x * dx, along_x * dy, along_y * dy, along_x * change, along_y * change
    xx, xy, yy, xt, yt = map(_pooled, products)
    xx += damping
    yy += damping
    if guess is not None:
        xt += damping * guess[..., 0]
        yt += damping * guess[..., 1]
    inverse = 1 / (xx * yy - xy * xy)
    flow = cv2.merge([(yy * xt - xy * yt) * inverse, (xx * yt - xy * xt) * inverse])
    return cv2.resize(flow, change.shape[::-1])


def _pooled(plane: Array) -> Array:
    near = cv2.GaussianBlur(halved(plane), (0, 0), WINDOW_SIGMA)
    return cv2.scaleAdd(cv2.blur(cv2.blur(near, WIDE_WINDOW), WIDE_WINDOW), WIDE_WEIGHT, near)
