"""The only work at the output's resolution: two warps, and their mix.

Warping and mixing average away some grain and fine detail, so interpolated frames would look softer
than their neighbours, and the picture would pulse. Each area's detail is raised to match those.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from evlive import images
from evlive.engine.interpolation.flow_field import FlowField, moved
from evlive.engine.interpolation.log_intensity import BLOCK
from evlive.packets import Array, Size

STRIP_VALUES = 140_000  # whole planes of floats would not stay in the cache
# Up to this scale, pictures have detail so fine that only a cubic warp keeps it.
MAX_CUBIC_SCALE = 2
# Detail is measured on this many samples a block's side, which fall on different phases of a pixel.
SAMPLES = 3
COARSE_SIGMA = 1.2  # in samples; what is finer is detail
AREA = 5, 5  # in blocks; the detail of this much is raised together
LEAST_DETAIL = 0.05  # grey levels
ROUNDING_DETAIL = 0.25  # rounding the mix to whole grey levels adds this much by itself
MAX_GAIN = 1.6


class Warper:
    """Interpolates between two images that show a frame of that size at any whole scale."""

    def __init__(self, early: Array, late: Array, size: Size) -> None:
        self._images = early, late
        self._scale = len(early) // size[1]
        self._blocks = -(-size[0] // BLOCK), -(-size[1] // BLOCK)
        self._zoom = BLOCK * self._scale
        row_of_blocks = self._zoom**2 * self._blocks[0] * (3 if early.ndim == 3 else 1)
        self._strip_blocks = STRIP_VALUES // row_of_blocks + 1
        # New arrays of this size would be paged in for every strip, which triples the time.
        self._scratch = np.empty((3, (self._strip_blocks + 2) * row_of_blocks), np.float32)
        self._details = [self._coarse_and_detail(self._samples(each))[1] for each in self._images]

    def draw(self, field: FlowField) -> Array:
        columns, rows = self._blocks
        x, y, (blend,), (correction,) = (each[:, :rows, :columns] for each in field)
        first, second = map(self._warped, self._images, self._scale * x, self._scale * y)

        early, late = self._samples(first), self._samples(second)
        mixed = early + cv2.resize(blend, early.shape[::-1]) * (late - early)
        coarse, detail = self._coarse_and_detail(mixed)
        early, late = map(moved, self._details, x, y)
        wanted = np.square(early + blend * (late - early)) - ROUNDING_DETAIL**2
        gain = np.sqrt((wanted / np.square(detail)).clip(1, MAX_GAIN**2))
        offset = 255 * correction + (1 - gain) * coarse
        return self._mixed(first, second, [gain * (1 - blend), gain * blend, offset])

    def _warped(self, image: Array, x: Array, y: Array) -> Array:
        method = cv2.INTER_CUBIC if self._scale <= MAX_CUBIC_SCALE else cv2.INTER_LINEAR
        warped = np.empty(image.shape, np.uint8)
        for rows, (across, down) in self._strips([x, y]):
            down += rows.start
            flags = method | cv2.WARP_RELATIVE_MAP
            cv2.remap(image, across, down, flags, warped[rows], cv2.BORDER_REPLICATE)
        return warped

    def _mixed(self, first: Array, second: Array, terms: list[Array]) -> Array:
        """`terms` are the two images' weights and an offset. The mix takes the place of `first`."""
        if first.ndim == 3:
            terms = [cv2.merge([each] * 3) for each in terms]
        for rows, (early, late, offset) in self._strips(terms):
            early *= first[rows]
            late *= second[rows]
            early += offset
            cv2.add(early, late, first[rows], dtype=cv2.CV_8U)
        return first

    def _strips(self, planes: Sequence[Array]) -> Iterator[tuple[slice, list[Array]]]:
        """Yield rows of the output, and the blocks' planes interpolated to them, for one use."""
        zoom = self._zoom
        height, width = self._images[0].shape[:2]
        for top in range(0, self._blocks[1], self._strip_blocks):
            rows = slice(zoom * top, min(zoom * (top + self._strip_blocks), height))
            above = min(top, 1)  # the neighbouring blocks weigh in too
            spread = []
            for plane, scratch in zip(planes, self._scratch, strict=False):
                near = plane[top - above : top + self._strip_blocks + 1]
                shape = zoom * near.shape[0], zoom * near.shape[1], *near.shape[2:]
                enlarged = cv2.resize(
                    near, shape[1::-1], scratch[: math.prod(shape)].reshape(shape)
                )
                spread.append(enlarged[zoom * above :][: rows.stop - rows.start, :width])
            yield rows, spread

    def _samples(self, image: Array) -> Array:
        size = SAMPLES * self._blocks[0], SAMPLES * self._blocks[1]
        samples = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return images.grey(samples).astype(np.float32)

    def _coarse_and_detail(self, samples: Array) -> tuple[Array, Array]:
        """Return, for every block, the brightness without detail and the detail's strength."""
        coarse = cv2.GaussianBlur(samples, (7, 7), COARSE_SIGMA)
        detail = cv2.blur(cv2.absdiff(samples, coarse), (SAMPLES, SAMPLES))
        centres = np.s_[SAMPLES // 2 :: SAMPLES, SAMPLES // 2 :: SAMPLES]
        return coarse[centres], cv2.blur(detail[centres], AREA) + LEAST_DETAIL
