"""The model of a frame: what each of its pixels measures of an image on the fine grid."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from evlive.engine.motion.paths import halved, pixel_grid, sampled
from evlive.engine.refinement.alignment import GRID, flow_ends
from evlive.packets import Array, Size

SAMPLE_SPACING = 0.85  # pixels along a path
SHARP = 0.7  # a path of fewer pixels takes one sample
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

    def response(self, frequencies: Array) -> Array:
        """The modulation transfer along one axis, at radians a pixel of the fine grid."""
        places = np.arange(len(self._taps)) - (len(self._taps) - 1) / 2
        return (np.cos(np.outer(frequencies, places)) * self._taps).sum(axis=1)

    def applied(self, image: Array) -> Array:
        """The taps are even in number, so each value is that of a pixel's lower right corner."""
        return self._filtered(image, len(self._taps) // 2 - 1)

    def transposed(self, image: Array) -> Array:
        return self._filtered(image, len(self._taps) // 2)

    def _filtered(self, image: Array, anchor: int) -> Array:
        return cv2.sepFilter2D(image, -1, self._taps, self._taps, anchor=(anchor, anchor))


class Exposure:
    """A grey frame, and the scene's paths through it, of which the longer have `blur` pixels.

    `valid` is 0 where the frame is clipped, and otherwise 1. `path` gives how far the scene is
    from its place at mid-exposure, at a time from -0.5 to 0.5.
    """

    def __init__(
        self, frame: Array, valid: Array, blur: float, path: Callable[[float], Array]
    ) -> None:
        self.frame = frame
        self.valid = valid
        self.blur = blur
        self._path = path

    @cached_property
    def instants(self) -> list[float]:
        """Evenly spaced, and with the variance of the whole exposure however few they are."""
        if self.blur < SHARP:
            return [0.0]
        count = 2 + int((self.blur - SHARP) / SAMPLE_SPACING)
        return [(index - (count - 1) / 2) / math.sqrt(count**2 - 1) for index in range(count)]

    @cached_property
    def places(self) -> list[Array]:
        """What each pixel sees at each instant, on the fine grid and after a `PointSpread`."""
        height, width = self.frame.shape
        pixels = pixel_grid((width, height))
        return [
            cv2.addWeighted(pixels, GRID, self._path(time), -GRID, GRID / 2 - 1)
            for time in self.instants
        ]


class Observation:
    """An exposure whose `flow` leads into the image that is being refined.

    Its methods take and give images that a `PointSpread` has been applied to.
    """

    def __init__(self, exposure: Exposure, flow: Array) -> None:
        self.exposure = exposure
        self.flow = flow
        height, width = flow.shape[:2]
        self._grid_size = GRID * width, GRID * height
        self._places = [cv2.scaleAdd(flow, GRID, each) for each in exposure.places]

    @cached_property
    def valid(self) -> Array:
        """1 for the pixels that are not clipped, and whose whole path lies in the image."""
        last = tuple(side - 2 - RIM for side in self._grid_size)
        inside = [cv2.inRange(self._places[end], (RIM, RIM), last) for end in (0, -1)]
        return self.exposure.valid * (np.minimum(*inside) > 0)

    def predicted(self, image: Array) -> Array:
        """Return the frame that this image would give."""
        return _mean([sampled(image, places) for places in self._places])

    def in_cells(self, plane: Array) -> Array:
        """Move a smooth plane from the frame into the image, on the flow's grid of cells."""
        return cv2.remap(halved(plane), self._sources, None, cv2.INTER_LINEAR)

    @cached_property
    def _sources(self) -> Array:
        return flow_ends(-halved(self.flow))

    @cached_property
    def _nearest(self) -> list[Array]:
        indices = _indices(self._grid_size)
        return [
            sampled(indices, places, cv2.INTER_NEAREST).ravel().astype(np.intp)
            for places in self._places
        ]

    def gathered(self, image: Array) -> Array:
        """`predicted` from the nearest pixels, which is fast, and near enough for a correction."""
        return _mean([image.take(each) for each in self._nearest]).reshape(self.flow.shape[:2])

    def scatter(self, values: Array, image: Array) -> None:
        """Add the transpose of `gathered` to an image."""
        values = values.ravel() / len(self._nearest)
        for indices in self._nearest:
            np.add.at(image.reshape(-1), indices, values)


def _mean(samples: list[Array]) -> Array:
    total, *others = samples
    for each in others:
        total += each
    return total / len(samples) if others else total


@lru_cache(maxsize=2)
def _indices(size: Size) -> Array:
    return np.arange(size[0] * size[1], dtype=np.int32).reshape(size[::-1])
