"""Where a camera's frames clip."""

from collections.abc import Sequence

import cv2
import numpy as np

from evlive.engine.sensor.contrast import (
    LOWEST_SATURATION,
    NEARLY_WHITE,
    SATURATION_SPREAD,
    brightest_level,
)
from evlive.engine.tensors.voxels import Columns, voxel_grid
from evlive.engine.windows import Window
from evlive.images import block_means, grey
from evlive.packets import Array

WHITE = 255
BLACK = 4  # and below it, frames hold only noise
MIN_PLATEAU = 0.01  # of the picture
NOISE = 4  # grey levels
MIN_EVENTS = 0.9  # a pixel, on average over 3x3 of them
MIN_PIXELS = 20  # that brightened unseen, and as many that darkened, which a lamp would not cause
MUCH_CLIPPED = 0.15
BLACK_LEVELS = range(3, 41)  # that count as raised
BLOCK = 4  # pixels a side that are averaged against the frames' noise
MAX_RESPONSE = 0.4  # of the change that the events would make, were black at 0


def is_clipped(luma: Array, saturation: int) -> Array:
    return (luma <= BLACK) | (luma >= saturation - NOISE)


def clipped_fraction(image: Array, saturation: int = WHITE) -> float:
    sample = grey(image)[::2, ::2]
    return np.count_nonzero(is_clipped(sample, saturation)) / sample.size


def clipping_advice(images: Sequence[Array], switch: str = "--hdr") -> str:
    """Judge by a few frames alone whether `--hdr` is worth a mention."""
    if not images:
        return ""
    tops = [brightest_level(grey(each)) for each in images]
    levels = [top - NOISE if NEARLY_WHITE <= top < WHITE else WHITE for top in tops]
    fraction = np.mean([clipped_fraction(*each) for each in zip(images, levels, strict=True)])
    if fraction < MUCH_CLIPPED:
        return ""
    return (
        f"{fraction:.0%} of the picture is black or white; {switch} fills that in from the events"
    )


class SaturationFinder:
    """Some chips saturate below 255. A white wall looks the same, but fires no events."""

    def __init__(self) -> None:
        self.level = WHITE
        self._previous: Array | None = None

    def update(self, window: Window) -> int:
        luma = grey(window.frame.image)
        previous, self._previous = self._previous, luma
        is_white = np.count_nonzero(luma == WHITE) > MIN_PLATEAU * luma.size
        top = WHITE if is_white else brightest_level(luma)  # the percentile is far slower
        if top > self.level + SATURATION_SPREAD:
            self.level = WHITE
        is_open = self.level == WHITE and LOWEST_SATURATION <= top < WHITE
        if is_open and previous is not None and not window.first:
            self._search(window, luma, previous, top)
        return self.level

    def _search(self, window: Window, luma: Array, previous: Array, top: int) -> None:
        is_bright = np.minimum(luma, previous) > top - SATURATION_SPREAD
        flat = is_bright & (cv2.absdiff(luma, previous) <= NOISE)
        plateau = cv2.erode(flat.view(np.uint8), np.ones((7, 7), np.uint8)).view(bool)
        if plateau.mean() < MIN_PLATEAU:
            return
        fired = _fired(_local_counts(window) * plateau)
        if fired.any():
            self.level = int(np.percentile(luma[fired], 2))


class BlackLevelFinder:
    """Some cameras show no light as a grey. A dark wall looks the same, but follows its events."""

    def __init__(self) -> None:
        self.level = 0
        self._previous: Array | None = None

    def update(self, window: Window) -> int:
        luma = grey(window.frame.image)
        previous, self._previous = self._previous, luma
        if min(luma.shape) < BLOCK:
            return self.level
        blocks = block_means(luma, BLOCK).ravel()
        darkest = int(np.bincount(blocks).cumsum().searchsorted(MIN_PLATEAU * len(blocks)))
        if darkest < self.level - 1:
            self.level = darkest
        is_open = not self.level and darkest in BLACK_LEVELS
        if is_open and previous is not None and not window.first:
            self._search(window, luma, previous, darkest)
        return self.level

    def _search(self, window: Window, luma: Array, previous: Array, darkest: int) -> None:
        before, now = (cv2.boxFilter(each, cv2.CV_32F, (3, 3)) for each in (previous, luma))
        # One frame alone chooses the pixels, or only those that stayed flat would be asked.
        plateau = before <= darkest + NOISE
        if plateau.mean() < MIN_PLATEAU:
            return
        counts = _local_counts(window) * plateau
        fired = _fired(counts)
        expected = window.contrast.mean * counts[fired] * before[fired]
        change = now[fired] - before[fired]
        if fired.any() and np.median(np.abs(change) - MAX_RESPONSE * np.abs(expected)) < 0:
            self.level = darkest


def _local_counts(window: Window) -> Array:
    """Return the signed count since the previous frame, averaged over neighbours."""
    events = Columns.of(window.events, window.start_us, window.frame.size)
    counts = voxel_grid(events, window.start_us, window.frame.middle_us, 2).sum(axis=0)
    return cv2.blur(counts.clip(-2, 2), (3, 3))


def _fired(counts: Array) -> Array:
    """Mark where the light has changed, if it did so both ways, as under motion."""
    brighter, darker = counts >= MIN_EVENTS, counts <= -MIN_EVENTS
    return (brighter | darker) & (min(brighter.sum(), darker.sum()) >= MIN_PIXELS)
