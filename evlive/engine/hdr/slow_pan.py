"""Follows a pan that is too slow for any one frame's events to show it."""

from itertools import cycle

import cv2
import numpy as np

from evlive.engine.hdr.inputs import as_steady_motion
from evlive.engine.motion.paths import halved, pixel_grid, sampled
from evlive.models.recipe import Tensors
from evlive.packets import Array

MEMORY = 0.98  # bounds the noise that gathers while nothing moves
MIN_SHIFT = 0.5  # pixels
MIN_SCORE = 8.0  # standard deviations over noise
NOISE_LIMIT = 3.0  # the network copes with this many times the shift's own variance
DAMPING = 1e-3
FRAMES_FOR_ONE_FIT = 3  # so slow a pan can wait


class SlowPan:
    """Gathers the events that passed for noise, until they fit a shift of the picture."""

    def __init__(self) -> None:
        self._unused: Array | None = None
        self._turns = cycle(range(FRAMES_FOR_ONE_FIT))

    def update(self, level: Array, events: Tensors) -> Array | None:
        """Return a shift once there is one, and put all that was gathered into `events`."""
        grid, moving = events["events"], events["moving"][0]
        if moving.min() == 1:
            self._unused = None
            return None
        if self._unused is None:
            self._unused = np.zeros_like(level)
        self._unused *= np.float32(MEMORY)
        self._unused += np.float32(1e-6)  # or it would decay into slow subnormal numbers
        self._unused += grid[0] * (1 - cv2.resize(moving, level.shape[::-1]))
        shift = _fitted_shift(self._unused, level) if next(self._turns) == 0 else None
        if shift is not None:
            grid[0] = _denoised(self._unused, level, shift)
            as_steady_motion(grid)
            moving[:], self._unused = 1, None
        return shift


def _fitted_shift(change: Array, level: Array) -> Array | None:
    """Noise does not follow the picture's slopes, however much of it there is."""
    change, level = (each - cv2.blur(each, (5, 5)) for each in map(halved, (change, level)))
    slopes = np.stack([cv2.Sobel(level, -1, x, 1 - x, scale=1 / 16).ravel() for x in (1, 0)])
    products = slopes * change.ravel()
    total = products.sum(axis=1)
    shift, weighted = (
        np.linalg.solve(np.einsum("an,bn->ab", each, each) + DAMPING * np.eye(2), total)
        for each in (slopes, products)
    )
    is_found = np.hypot(*shift) > MIN_SHIFT and total @ weighted > MIN_SCORE**2
    return shift.astype(np.float32) if is_found else None


def _denoised(change: Array, level: Array, shift: Array) -> Array:
    """Shrink a change towards what the shift alone would give."""
    places = pixel_grid((level.shape[1], len(level))) + shift
    expected = sampled(level, places, cv2.INTER_CUBIC) - level
    rest = change - expected
    limit = NOISE_LIMIT * expected.var()
    return expected + limit / max(rest.var(), limit) * rest
