"""Finds where the pixels of other frames fall in one result, to a small fraction of a pixel.

It aligns results and not frames, since they are far less aliased. A flow has one vector, in the
sensor's pixels, for each cell of two pixels a side.
"""

from typing import Self

import cv2
import numpy as np

from evlive.engine.motion.flow import FlowEstimator
from evlive.engine.motion.paths import halved, in_view, pixel_grid, sampled
from evlive.packets import Array

GRID = 4  # the fine grid has this many pixels a side to each of the sensor's
SMOOTHING = 0.5  # in sensor pixels
LIGHT_WINDOW = 7, 7  # in cells; what a whole window gains or loses is light, and not motion
OUTLIER = 6.0  # an error of this many grey levels counts half
# In cells. Where a window has no texture, a wide one decides.
WINDOW_SIGMA, WIDE_WINDOW, WIDE_WEIGHT = 1.8, (15, 15), 0.05
DAMPING = 0.1
# The last step aligns the frames themselves, and follows finer bends.
STEP_WINDOW_SIGMA, STEP_DAMPING = 1.0, 1.0


class Template:
    """A grey result on the fine grid, smoothed, and sampled at the cells' centres."""

    def __init__(self, result: Array) -> None:
        self.size = result.shape[1] // GRID, result.shape[0] // GRID
        self.cells = max(self.size[0] // 2, 1), max(self.size[1] // 2, 1)
        self.smooth = blurred(halved(result.astype(np.float32)), 2 * SMOOTHING)
        # In `smooth`, which has two pixels a side to each of the sensor's.
        stride = np.divide(self.smooth.shape[::-1], self.cells, dtype=np.float32)
        self._centres = (pixel_grid(self.cells) + np.float32(0.5)) * stride - np.float32(0.5)
        self._image = sampled(self.smooth, self._centres)
        self._slopes = [
            sampled(cv2.Sobel(self.smooth, -1, *order, ksize=1), self._centres)
            for order in ((1, 0), (0, 1))
        ]

    def flow_to(self, other: Self) -> Array | None:
        """Return the flow into an adjacent result, or None if they are of different scenes."""
        estimator = FlowEstimator(self.size, fine=False)
        pair = (cv2.convertScaleAbs(halved(each.smooth)) for each in (other, self))
        _, flow = (estimator.update(each, flickers=True) for each in pair)
        return None if flow is None else self.improved(cv2.merge(list(flow)), other)

    def improved(self, flow: Array, other: Self) -> Array:
        """Take one step with a flow from these cells into another result."""
        error = self._image - sampled(other.smooth, cv2.scaleAdd(flow, 2, self._centres))
        error -= cv2.blur(error, LIGHT_WINDOW)
        weight = in_view(flow_ends(flow)) / (1 + error * error * np.float32(OUTLIER**-2))
        # Solving for the whole flow, not a step, also smooths the flow's own noise.
        dx, dy = self._slopes
        u, v = cv2.split(flow)
        moments = _moments(error + dx * u + dy * v, dx, dy, weight)
        return _lucas_kanade(moments, WINDOW_SIGMA, DAMPING, flow)


def chained(first: Array, second: Array) -> Array:
    """Return the flow that follows one and then the other."""
    return first + sampled(second, flow_ends(first))


def flow_ends(flow: Array) -> Array:
    """Return where a flow leads, in cells."""
    return cv2.scaleAdd(flow, 0.5, pixel_grid((flow.shape[1], flow.shape[0])))


def flow_step(change: Array, dx: Array, dy: Array, weight: Array) -> Array:
    """Return the small flow that explains a change in each of the sensor's pixels."""
    moments = [halved(each) for each in _moments(change, dx, dy, weight)]
    return cv2.resize(_lucas_kanade(moments, STEP_WINDOW_SIGMA, STEP_DAMPING), change.shape[::-1])


def _moments(change: Array, dx: Array, dy: Array, weight: Array) -> list[Array]:
    along_x, along_y = weight * dx, weight * dy
    return [along_x * dx, along_x * dy, along_y * dy, along_x * change, along_y * change]


def _lucas_kanade(
    moments: list[Array], sigma: float, damping: float, guess: Array | None = None
) -> Array:
    """The damping draws each cell to its `guess`, or to no motion."""
    xx, xy, yy, xt, yt = (_pooled(each, sigma) for each in moments)
    xx += damping
    yy += damping
    if guess is not None:
        xt += damping * guess[..., 0]
        yt += damping * guess[..., 1]
    inverse = 1 / (xx * yy - xy * xy)
    return cv2.merge([(yy * xt - xy * yt) * inverse, (xx * yt - xy * xt) * inverse])


def _pooled(plane: Array, sigma: float) -> Array:
    near = blurred(plane, sigma)
    return cv2.scaleAdd(cv2.blur(cv2.blur(near, WIDE_WINDOW), WIDE_WINDOW), WIDE_WEIGHT, near)


def blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (2 * round(2.5 * sigma) + 1,) * 2, sigma)
