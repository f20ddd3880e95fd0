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
from evlive.images import grey
from evlive.packets import Array

WHITE = 255
BLACK = 4  # and below it, frames hold only noise
MIN_PLATEAU = 0.01  # of the picture
NOISE = 4  # grey levels
MIN_EVENTS = 0.9  # a pixel, on average over 3x3 of them
MIN_PIXELS = 20  # that brightened unseen, and as many that darkened, which a lamp would not cause
MUCH_CLIPPED = 0.15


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
        top = brightest_level(luma)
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
        events = Columns.of(window.events, window.start_us, window.frame.size)
        counts = voxel_grid(events, window.start_us, window.frame.middle_us, 2).sum(axis=0)
        unseen = cv2.blur(counts.clip(-2, 2), (3, 3)) * plateau
        brighter, darker = unseen >= MIN_EVENTS, unseen <= -MIN_EVENTS
        if min(brighter.sum(), darker.sum()) >= MIN_PIXELS:
            self.level = int(np.percentile(luma[brighter | darker], 2))
