"""Measures the lens's blur in the frames, and chooses from it how much to sharpen.

Too little sharpening costs a little, and too much ruins the picture. So the lens counts as soft
only if the strongest edges and the sharpest tiles both say so, along both axes, in frames without
motion blur. The events play no part, so withholding them changes nothing here.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.engine.motion.flow import FlowEstimator
from evlive.images import block_means
from evlive.models.recipe import FLOW_STRIDE
from evlive.packets import Array

# Each measure gives full sharpening at its first value, and none at its second.
EDGE_STEEPNESS = 0.55, 0.63  # the fraction of an edge's rise over three pixels that falls in one
FINE_DETAIL = 0.37, 0.44  # a tile's amplitude near the Nyquist frequency, over that at half of it
SHARPEST_PERCENTILE = 85
FINE = np.array([1, -4, 6, -4, 1], np.float32) / np.float32(70**0.5)
COARSE = np.array([1, 0, -2, 0, 1], np.float32) / np.float32(6**0.5)
TILE = 16
MIN_TILES = 4  # with texture, along each axis
MIN_POWER, OVER_NOISE = 2.0**2, 3.0  # of a tile with texture
CLIPPED = 250  # clipping sharpens any edge
MAX_PATTERN = 3.0  # grey levels
MEASURED_EVERY, REMEMBERED = 4, 5  # frames, and measurements
MAX_SMEAR = 0.8  # pixels; a frame that moved more shows the motion's blur, not the lens's
UNKNOWN_EXPOSURE = 0.5  # of the time between frames


@dataclass(frozen=True)
class _Sharpness:
    steepness: float
    detail: list[Array]  # of the tiles with texture, along each axis
    textured: Array  # which tiles those are


class SoftnessMeter:
    """It measures the second frame, and then frames by their numbers, wherever a run starts."""

    def __init__(self, first_number: int) -> None:
        self._measured: deque[_Sharpness] = deque(maxlen=REMEMBERED)
        self._previous: Array | None = None
        self._first_number = self._number = first_number
        self._sharpen = 0.0

    def update(self, luma: Array, exposed: float) -> float:
        """Take a grey frame as measured, and the fraction of its interval that it exposed."""
        previous, self._previous = self._previous, luma
        is_due = self._number % MEASURED_EVERY == 1 or self._number == self._first_number + 1
        self._number += 1
        if previous is None or not is_due or min(luma.shape) < TILE:
            return self._sharpen
        sharpness = _measure(luma.astype(np.float32))
        looks_soft = _sharpening([sharpness]) > 0
        # Motion cannot make a frame look sharp, which spares most cameras the optical flow.
        if not looks_soft or _smear(previous, luma, sharpness.textured, exposed) <= MAX_SMEAR:
            self._measured.append(sharpness)
            self._sharpen = _sharpening(list(self._measured))
        return self._sharpen


def _sharpening(measured: list[_Sharpness]) -> float:
    by_axis = [np.concatenate(each) for each in zip(*(m.detail for m in measured), strict=True)]
    if min(map(len, by_axis)) < MIN_TILES:
        return 0.0
    detail = max(np.sort(each)[len(each) * SHARPEST_PERCENTILE // 100] for each in by_axis)
    steepness = sum(each.steepness for each in measured) / len(measured)
    votes = np.interp(detail, FINE_DETAIL, (1, 0)), np.interp(steepness, EDGE_STEEPNESS, (1, 0))
    return float(min(votes))


def _measure(frame: Array) -> _Sharpness:
    is_clipped = block_means(cv2.threshold(frame, CLIPPED, 1, cv2.THRESH_BINARY)[1], TILE) > 0
    # A scene has next to nothing in this corner of the spectrum.
    noise = block_means(np.square(cv2.sepFilter2D(frame, -1, FINE, FINE)), TILE)
    detail, steepness, textured = [], [], np.zeros_like(is_clipped)
    for image, turned in (frame, np.asarray), (cv2.transpose(frame), np.transpose):
        fine, coarse = (turned(_power_along_rows(image, taps)) - noise for taps in (FINE, COARSE))
        chosen = ~is_clipped & (coarse > MIN_POWER + OVER_NOISE * noise)
        detail.append(np.sqrt(fine[chosen].clip(0) / coarse[chosen]))
        steepness.append(_steepness(image))
        textured |= chosen
    return _Sharpness(max(steepness), detail, textured)


def _power_along_rows(image: Array, taps: Array) -> Array:
    band = cv2.filter2D(image, -1, taps[None])
    some_rows = np.sort(band[:: len(band) // 32 + 1], axis=0)
    # What a whole column shares, if it is faint, is the chip's pattern.
    shared = some_rows[len(some_rows) // 2]
    band -= shared * (np.abs(shared) < MAX_PATTERN)
    return block_means(np.square(band), TILE)


def _steepness(frame: Array) -> float:
    # Fourth powers leave the verdict to the strongest edges.
    near = cv2.pow(cv2.subtract(frame[:, 2:-1], frame[:, 1:-2]), 2)
    far = cv2.pow(cv2.subtract(frame[:, 3:], frame[:, :-3]), 2)
    near_power, far_power = (cv2.norm(each, cv2.NORM_L2SQR) + 1e-12 for each in (near, far))
    return (near_power / far_power) ** 0.25


def _smear(previous: Array, frame: Array, textured: Array, exposed: float) -> float:
    estimator = FlowEstimator((frame.shape[1], frame.shape[0]), fine=False)
    _, flow = (estimator.update(each) for each in (previous, frame))
    if flow is None:
        return np.inf
    moved = block_means(np.hypot(*flow), TILE // FLOW_STRIDE)
    return float(np.median(moved[textured])) * (exposed or UNKNOWN_EXPOSURE)
