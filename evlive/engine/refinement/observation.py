"""The model of a frame: what each of its pixels measures of an image on the fine grid."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from evlive.engine.motion.paths import pixel_grid, sampled
from evlive.engine.refinement.alignment import GRID, on_grid
from evlive.packets import Array

SAMPLE_SPACING = 0.8  # pixels along a path
SHARP = 0.55  # a path of fewer pixels takes one sample
TYPICAL_PERCENTILE = 90  # of the paths' lengths in a frame
RIM = 2  # of the fine grid, where filters see beyond the image


@dataclass(frozen=True)
class PointSpread:
    """How a pixel weighs the light around its centre. Lengths are in sensor pixels."""

    aperture: float = 1.0  # the light-sensitive fraction of a pixel's side
    lens: float = 0.0  # the standard deviation of the blur that the result is free of

    @cached_property
    def _taps(self) -> Array:
        from_centre = np.abs(np.arange(GRID) - (GRID - 1) / 2)
        taps = (GRID * self.aperture / 2 - from_centre + 0.5).clip(0, 1)
        if sigma := GRID * self.lens:
            taps = np.convolve(
                taps, cv2.getGaussianKernel(2 * math.ceil(3 * sigma) + 1, sigma)[:, 0]
            )
        return (taps / taps.sum()).astype(np.float32)

    def applied(self, image: Array) -> Array:
        """The taps are even in number, so each value is that of a pixel's lower right corner."""
        return self._filtered(image, len(self._taps) // 2 - 1)

    def transposed(self, image: Array) -> Array:
        return self._filtered(image, len(self._taps) // 2)

    def _filtered(self, image: Array, anchor: int) -> Array:
        return cv2.sepFilter2D(image, -1, self._taps, self._taps, anchor=(anchor, anchor))


@dataclass(frozen=True)
class Exposure:
    """A grey frame, and the scene's paths through it as parabolas. Time runs from -0.5 to 0.5."""

    frame: Array
    valid: Array  # 0 where it is clipped, and otherwise 1
    velocity: Array
    curvature: Array

    @cached_property
    def blur(self) -> float:
        """The length of the longer paths, in pixels."""
        lengths = np.hypot(*self.velocity[::4, ::4].reshape(-1, 2).T)
        return float(np.percentile(lengths, TYPICAL_PERCENTILE))

    @cached_property
    def instants(self) -> list[float]:
        """Evenly spaced, and with the variance of the whole exposure however few they are."""
        if self.blur < SHARP:
            return [0.0]
        count = 2 + int((self.blur - SHARP) / SAMPLE_SPACING)
        return [(index - (count - 1) / 2) / math.sqrt(count**2 - 1) for index in range(count)]


class Observation:
    """An exposure whose `flow` leads into the image that is being refined.

    Its methods take and give images that a `PointSpread` has been applied to.
    """

    def __init__(self, exposure: Exposure, flow: Array) -> None:
        self.exposure = exposure
        self.flow = flow
        height, width = flow.shape[:2]
        self._grid_size = GRID * width, GRID * height
        self._middle = on_grid(pixel_grid((width, height)) + flow) - np.float32(0.5)

    def _places(self, time: float) -> Array:
        if not time:
            return self._middle
        moved = cv2.scaleAdd(self.exposure.velocity, -GRID * time, self._middle)
        return cv2.scaleAdd(self.exposure.curvature, -GRID * time * time, moved)

    @cached_property
    def valid(self) -> Array:
        """1 for the pixels that are not clipped, and whose whole path lies in the image."""
        last = tuple(side - 2 - RIM for side in self._grid_size)
        ends = {self.exposure.instants[0], self.exposure.instants[-1]}
        inside = [cv2.inRange(self._places(time), (RIM, RIM), last) for time in ends]
        return self.exposure.valid * (np.minimum(inside[0], inside[-1]) > 0)

    def predicted(self, image: Array, roughly: bool = False) -> Array:
        """Return the frame that this image would give."""
        first, *others = self.exposure.instants
        is_blurred = len(others) > 1  # which hides how the image is interpolated
        method = cv2.INTER_LINEAR if roughly or is_blurred else cv2.INTER_CUBIC
        total = sampled(image, self._places(first), method)
        for time in others:
            total += sampled(image, self._places(time), method)
        return total / (1 + len(others))

    @cached_property
    def _nearest(self) -> list[Array]:
        width, height = self._grid_size
        indices = []
        for time in self.exposure.instants:
            x, y = cv2.split(np.rint(self._places(time)).astype(np.int32))
            indices.append((y.clip(0, height - 1) * width + x.clip(0, width - 1)).ravel())
        return indices

    def gathered(self, image: Array) -> Array:
        """`predicted` from the nearest pixels, which is fast, and near enough for a correction."""
        first, *others = self._nearest
        total = image.take(first)
        for indices in others:
            total += image.take(indices)
        return total.reshape(self.flow.shape[:2]) / len(self._nearest)

    def scatter(self, values: Array, image: Array) -> None:
        """Add the transpose of `gathered` to an image."""
        values = values.ravel() / len(self._nearest)
        for indices in self._nearest:
            np.add.at(image.reshape(-1), indices, values)
