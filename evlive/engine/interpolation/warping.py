"""The only work at the output's resolution: two warps, and their mix with the unmoved frames.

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
from evlive.engine.motion.paths import halved
from evlive.packets import Array, Size

STRIP_VALUES = 280_000  # whole planes of floats would not stay in the cache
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
    """Interpolates between two images that show a frame of that size at any whole scale.

    Threads may share one.
    """

    def __init__(self, early: Array, late: Array, size: Size) -> None:
        self._images = early, late
        self._scale = len(early) // size[1]
        self._blocks = -(-size[0] // BLOCK), -(-size[1] // BLOCK)
        self._unmoved = [self._samples(each) for each in self._images]
        self._details = [_coarse_and_detail(each)[1] for each in self._unmoved]

    def draw(self, field: FlowField) -> Array:
        columns, rows = self._blocks
        x, y = (each[:, :rows, :columns] for each in field[:2])
        weights, (light,) = (each[:, : BLOCK * rows, : BLOCK * columns] for each in field[2:])
        warped = list(map(self._warped, self._images, self._scale * x, self._scale * y))

        samples = [*map(self._samples, warped), *self._unmoved]
        size = samples[0].shape[::-1]
        mixed = cv2.resize(255 * light, size)
        wanted = np.zeros_like(self._details[0])
        details = [*map(moved, self._details, x, y), *self._details]
        for weight, sample, detail in zip(weights, samples, details, strict=True):
            cv2.accumulateProduct(cv2.resize(weight, size), sample, mixed)
            cv2.accumulateProduct(halved(weight), detail, wanted)
        coarse, detail = _coarse_and_detail(mixed)
        gain = (np.square(wanted) - ROUNDING_DETAIL**2) / np.square(detail)
        gain = np.sqrt(gain.clip(1, MAX_GAIN**2))
        gain, rest = (cv2.resize(each, light.shape[::-1]) for each in (gain, (1 - gain) * coarse))
        offset = 255 * gain * light + rest
        if warped[0].ndim == 3:
            offset = offset[..., None] + _tints(warped, 1 - weights.sum(axis=0))
        return self._mixed([*warped, *self._images], gain * weights, offset)

    def _warped(self, image: Array, x: Array, y: Array) -> Array:
        method = cv2.INTER_CUBIC if self._scale <= MAX_CUBIC_SCALE else cv2.INTER_LINEAR
        warped = np.empty(image.shape, np.uint8)
        for rows, (across, down) in self._strips([x, y], BLOCK * self._scale):
            down += rows.start
            flags = method | cv2.WARP_RELATIVE_MAP
            cv2.remap(image, across, down, flags, warped[rows], cv2.BORDER_REPLICATE)
        return warped

    def _mixed(self, sources: list[Array], weights: Array, offset: Array) -> Array:
        """The mix takes the place of the first source."""
        planes = [cv2.merge([each] * 3) for each in weights] if offset.ndim == 3 else weights
        for rows, (total, *terms) in self._strips([offset, *planes], self._scale):
            for term, source in zip(terms, sources, strict=True):
                term *= source[rows]
            for term in terms[1:]:
                total += term
            cv2.add(total, terms[0], sources[0][rows], dtype=cv2.CV_8U)
        return sources[0]

    def _strips(self, planes: Sequence[Array], zoom: int) -> Iterator[tuple[slice, list[Array]]]:
        """Yield rows of the output, and the planes interpolated to them, for one use."""
        height, width = self._images[0].shape[:2]
        row = zoom**2 * planes[0][0].size
        count = STRIP_VALUES // (row * len(planes)) + 1
        # New arrays of this size would be paged in for every strip, which triples the time.
        scratches = np.empty((len(planes), (count + 2) * row), np.float32)
        for top in range(0, -(-height // zoom), count):
            rows = slice(zoom * top, min(zoom * (top + count), height))
            above = min(top, 1)  # the neighbouring rows weigh in too
            spread = []
            for plane, scratch in zip(planes, scratches, strict=True):
                near = plane[top - above : top + count + 1]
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


def _coarse_and_detail(samples: Array) -> tuple[Array, Array]:
    """Return, for every block, the brightness without detail and the detail's strength."""
    coarse = cv2.GaussianBlur(samples, (7, 7), COARSE_SIGMA)
    detail = cv2.blur(cv2.absdiff(samples, coarse), (SAMPLES, SAMPLES))
    centres = np.s_[SAMPLES // 2 :: SAMPLES, SAMPLES // 2 :: SAMPLES]
    return coarse[centres], cv2.blur(detail[centres], AREA) + LEAST_DETAIL


def _tints(warped: list[Array], weight: Array) -> Array:
    """The events' light is grey, so it borrows the colour of the warped frames."""
    colours = cv2.resize(cv2.addWeighted(warped[0], 0.5, warped[1], 0.5, 0), weight.shape[::-1])
    return weight[..., None] * (colours - images.grey(colours).astype(np.float32)[..., None])
