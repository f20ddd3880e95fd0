"""Learns the chip's fixed pattern of columns, rows and pixels, as the stream runs."""

import cv2
import numpy as np

from evlive.packets import Array, Size

MEMORY = 0.97
CELL = 4  # local statistics are kept for blocks of this many pixels a side
CLIPPED_VARIANCE = 0.04  # even rounding leaves more, in squared grey levels
MAX_PIXEL_VARIANCE = 4.0**2
MAX_STRIPE_VARIANCE = 3.0**2
FLAT_SHARE = 0.15
TOLERANCE = 1.6
SCENE_RUN = 4.0  # pixels along a stripe over which a scene's detail stays alike
WHITE, SCENE_LIKE = 0.08, 0.25  # correlations between neighbours
REFRESH_FRAMES = 4


class PatternRemover:
    """Averages the frames' fine detail, in which a moving scene fades and the pattern stays.

    A still scene stays too. So only as much of the average is taken as is faint, and as
    unrelated from pixel to pixel as no lens leaves a scene, or runs the whole length of the chip.
    """

    def __init__(self, size: Size) -> None:
        self._size = size
        self._cells = -(-size[0] // CELL), -(-size[1] // CELL)
        self._mean = np.zeros(size[::-1], np.float32)
        self._weight = np.zeros(self._cells[::-1], np.float32)
        self._pattern = np.zeros_like(self._mean)
        self._pattern_variance = np.zeros_like(self._weight)
        self._frames = 0

    def update(self, luma: Array) -> Array:
        """Learn from a frame, and return its pattern in grey levels."""
        frame = luma.astype(np.float32)
        detail = frame - cv2.blur(frame, (5, 5))
        variance = self._local(detail * detail)
        weight = (variance > CLIPPED_VARIANCE) / (variance + 1)
        self._weight = MEMORY * self._weight + weight + np.float32(1e-6)
        cv2.accumulateProduct(detail - self._mean, self._spread(weight / self._weight), self._mean)
        if self._frames < REFRESH_FRAMES or not self._frames % REFRESH_FRAMES:
            self._refresh()
        self._frames += 1
        # Where the frame is clipped, or too dark to show the pattern, none may be printed into it.
        shown = np.minimum(variance / (self._pattern_variance + np.float32(1e-3)), 1)
        return self._pattern * self._spread(shown)

    def _refresh(self) -> None:
        variance = self._local(self._mean * self._mean)
        usable = variance > CLIPPED_VARIANCE
        weight = self._spread(usable / (variance + 1))
        weighted = weight * self._mean
        columns, rows = (_stripes(weighted, weight, axis) for axis in (0, 1))
        stripes = columns + rows
        rest = self._mean - stripes
        self._pattern = stripes + rest * self._spread(self._pixel_share(rest, usable))
        self._pattern_variance = self._local(self._pattern * self._pattern)

    def _pixel_share(self, rest: Array, usable: Array) -> Array:
        variance = self._local(rest * rest)
        if not usable.any():
            return np.zeros_like(variance)
        floor = np.quantile(variance[usable], FLAT_SHARE)
        flat = usable & (variance <= TOLERANCE * floor)
        neighbours = cv2.filter2D(rest, -1, np.array([[0, 0.5], [0.5, 0]], np.float32))
        likeness = self._local(rest * neighbours)[flat].sum() / (variance[flat].sum() + 1e-6)
        whiteness = np.interp(likeness, [WHITE, SCENE_LIKE], [1, 0])
        limit = np.float32(TOLERANCE * whiteness * min(floor, MAX_PIXEL_VARIANCE))
        return np.minimum(limit / (variance + np.float32(1e-6)), 1)

    def _local(self, image: Array) -> Array:
        cells = cv2.resize(image, self._cells, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(cells, (3, 3), 0)

    def _spread(self, cells: Array) -> Array:
        return cv2.resize(cells, self._size)


def _stripes(weighted: Array, weight: Array, axis: int) -> Array:
    """Return an offset for each column (axis 0) or row, sparing the few that a real line fills."""
    evidence = weight.sum(axis, keepdims=True) + np.float32(1e-6)
    offsets = weighted.sum(axis, keepdims=True) / evidence
    doubt = SCENE_RUN / evidence
    usual = np.median(offsets**2) / 0.455 - np.median(doubt)  # the median of a squared normal
    usual = np.float32(np.clip(usual, 0, MAX_STRIPE_VARIANCE))
    line = np.maximum(cv2.blur(offsets**2, (3, 3)) - 4 * usual, 0)
    return offsets * (usual / (usual + doubt + line))
