"""Learns the chip's fixed pattern of columns, rows and pixels, as the stream runs.

All values are in grey levels.
"""

import cv2
import numpy as np

from evlive.engine.cleaning.hot_pixels import NEIGHBOURS
from evlive.packets import Array, Size

MEMORY = 0.97
FRAMES = 1 / (1 - MEMORY)  # that the average holds
REFRESH_FRAMES = 8
CELL = 4  # local statistics are kept for blocks of this many pixels a side
CLIPPED_VARIANCE = 0.04  # even rounding leaves more
MAX_PIXEL_VARIANCE = 4.0**2
MAX_STRIPE_VARIANCE = 3.0**2
FLAT_FRACTION = 0.15  # of the picture, where the pattern's strength is read
TOLERANCE = 1.6  # detail this much stronger than that is still all pattern
PATTERN_IN_BANDS = 0.64, 0.089  # fractions of a pattern's variance, in the fine and the coarse band
SCENE_FINE_TO_COARSE = 4.5  # even a sharp lens leaves no more than this in the fine band
SCENE_RUN = 2.0  # pixels along a stripe over which a scene's detail stays alike
SCENE_FRAMES = 2.0  # over which a moving scene can come back to the same stripes
# Correlations between neighbouring stripes, from those of a pattern to those of a scene.
STRIPE_LIKENESS = 0.0, 0.3
END_FRACTION = 1 / 3  # of a stripe's weight, at each end
BUSY_FRACTION = 0.2  # of the picture, where it shows whether the camera has moved
FADED = 0.6  # of a frame's variance
WARM_LEVELS = 5.0
WARM_RATIO = 2.0


class PatternRemover:
    """Averages the frames' fine detail, in which a moving scene fades and the pattern stays.

    A still scene stays too. So only as much of the average is taken as is faint, and as
    unrelated from one pixel or stripe to the next as no lens leaves a scene.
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
        """Learn from a frame, and return its pattern."""
        detail = _detail(luma.astype(np.float32))
        variance = self._local(detail * detail)
        weight = _trust(variance)
        self._weight = MEMORY * self._weight + weight + np.float32(1e-6)
        detail -= self._mean
        cv2.accumulateProduct(detail, self._spread(weight / self._weight), self._mean)
        if self._frames <= 4 or not self._frames % REFRESH_FRAMES:
            self._refresh(variance, detail)
        self._frames += 1
        # Where the frame is clipped, or too dark to show the pattern, none may be printed into it.
        shown = np.minimum(variance / (self._pattern_variance + np.float32(1e-3)), 1)
        return self._pattern * self._spread(shown)

    def _refresh(self, frame_variance: Array, change: Array) -> None:
        """`change` is how the newest frame's detail differed from the average."""
        variance = self._local(self._mean * self._mean)
        trust = _trust(variance)
        weight = self._spread(trust)
        weighted = weight * self._mean
        # Moving bars leave stripes in the average too, which fade only with the frames' number.
        left = (
            weight * change * np.float32(bool(self._frames) / min(self._frames + 1, FRAMES) ** 0.5)
        )
        columns, rows = _stripes(weighted, weight, left), _stripes(weighted.T, weight.T, left.T)
        # What is left of whole columns and rows is the scene's, and no pattern of pixels either.
        rest = self._mean - _column_means(weighted, weight)
        rest -= _column_means((weight * rest).T, weight.T)[:, None]
        self._pattern = columns + rows[:, None]
        if _camera_moved(variance, frame_variance):  # or a lone bright pixel might be a star
            warm = _warm_pixels(rest)
            rest -= _detail(warm)
            self._pattern += warm
        self._pattern += self._pixel_pattern(rest, trust > 0)
        self._pattern_variance = self._local(self._pattern * self._pattern)

    def _pixel_pattern(self, rest: Array, usable: Array) -> Array:
        """A Wiener filter in two bands, since a pattern is mostly finer than a scene."""
        if not usable.any():
            return np.zeros_like(rest)
        coarse = cv2.GaussianBlur(rest, (3, 3), 0)
        bands = rest - coarse, coarse
        variances = [self._local(band * band) + np.float32(1e-6) for band in bands]
        strength = TOLERANCE * _pixel_variance(*(each[usable] for each in variances))
        fine, coarse = (
            band * self._spread(np.minimum(strength * fraction / variance, 1))
            for band, variance, fraction in zip(bands, variances, PATTERN_IN_BANDS, strict=True)
        )
        return fine + coarse

    def _local(self, image: Array) -> Array:
        cells = cv2.resize(image, self._cells, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(cells, (3, 3), 0)

    def _spread(self, cells: Array) -> Array:
        return cv2.resize(cells, self._size)


def _detail(image: Array) -> Array:
    return image - cv2.blur(image, (5, 5))


def _camera_moved(mean_variance: Array, frame_variance: Array) -> bool:
    """Whether most of the frame's strongest detail has faded from the average."""
    busiest = frame_variance >= _quantile(frame_variance.ravel(), 1 - BUSY_FRACTION)
    faded = mean_variance[busiest] < FADED * frame_variance[busiest]
    return bool(faded.mean() > 2 / 3)


def _warm_pixels(detail: Array) -> Array:
    """Return the offsets of the pixels that stand far out from all their neighbours."""
    offsets = detail - cv2.medianBlur(detail, 3)
    size = np.abs(offsets)
    return offsets * (size > WARM_LEVELS + WARM_RATIO * cv2.dilate(size, NEIGHBOURS))


def _trust(variance: Array) -> Array:
    """Flat areas show the pattern best, unless they are clipped."""
    return (variance > CLIPPED_VARIANCE) / (variance + 1)


def _stripes(weighted: Array, weight: Array, left_by_motion: Array) -> Array:
    """Return each column's offset, sparing those that a line fills or has passed."""
    offsets = _column_means(weighted, weight)
    doubt = SCENE_RUN / (weight.sum(0) + np.float32(1e-6))
    passed = _column_means(left_by_motion, weight)
    doubt += SCENE_FRAMES * cv2.blur(passed[None] ** 2, (15, 1))[0]
    typical = _robust_variance(offsets)
    bounded = offsets.clip(-2 * typical**0.5, 2 * typical**0.5)
    likeness = np.sum(bounded[1:] * bounded[:-1]) / (np.sum(bounded**2) + 1e-6)
    unrelated = float(np.interp(likeness, STRIPE_LIKENESS, (1, 0)))
    scene = max(_quantile(doubt, 0.5), _disagreement(weighted, weight))
    usual = min(unrelated * max(typical - scene, 0), MAX_STRIPE_VARIANCE)
    line = np.maximum(cv2.blur(offsets[None] ** 2, (3, 1))[0] - 4 * usual, 0)
    return offsets * (usual / (usual + doubt + line))


def _disagreement(weighted: Array, weight: Array) -> float:
    """Return the variance of the error in the offsets at a column's ends, from how they differ.

    A tilt draws a scene out along the columns, but not from end to end as the chip's stripes run.
    """
    fraction = weight.sum(1).cumsum() / (weight.sum() + np.float32(1e-6))
    upper, lower = fraction.searchsorted([END_FRACTION, 1 - END_FRACTION])
    top = _column_means(weighted[: upper + 1], weight[: upper + 1])
    bottom = _column_means(weighted[lower:], weight[lower:])
    return _robust_variance(top - bottom) / 2


def _column_means(weighted: Array, weight: Array) -> Array:
    return weighted.sum(0) / (weight.sum(0) + np.float32(1e-6))


def _robust_variance(values: Array) -> float:
    return _quantile(values**2, 0.5) / 0.455  # the median of a squared normal variable


def _pixel_variance(fine: Array, coarse: Array) -> float:
    """Take cells' variances in the bands; return what the flattest hold beyond a scene's part."""
    flat = coarse <= _quantile(coarse, FLAT_FRACTION)
    excess = _quantile(fine[flat] - SCENE_FINE_TO_COARSE * coarse[flat], 0.5)
    expected = PATTERN_IN_BANDS[0] - SCENE_FINE_TO_COARSE * PATTERN_IN_BANDS[1]
    return min(max(excess / expected, 0), MAX_PIXEL_VARIANCE)


def _quantile(values: Array, fraction: float) -> float:
    # np.quantile takes ten times as long, and 50 ms of imports at the first frame.
    index = int(fraction * len(values))
    return float(np.partition(values, index)[index])
