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

STRIP_VALUES = 400_000  # whole planes of floats would not stay in the cache
# Up to this scale, pictures have detail so fine that only a cubic warp keeps it.
MAX_CUBIC_SCALE = 2
# Detail is measured on this many samples a block's side, which fall on different phases of a pixel.
SAMPLES = 3
COARSE_SIGMA = 1.2  # in samples; what is finer is detail
AREA = 5, 5  # in blocks; the detail of this much is raised together
LEAST_DETAIL = 0.05  # grey levels
ROUNDING_DETAIL = 0.25  # rounding the mix to whole grey levels adds this much by itself
MAX_GAIN = 1.6
LEAST_WEIGHT = 0.05  # of an unmoved frame; less goes to the warped one

Box = tuple[slice, slice]


class Warper:
    """Interpolates between two images that show a frame of that size at any whole scale.

    Threads may share one.
    """

    def __init__(self, early: Array, late: Array, size: Size) -> None:
        self._images = early, late
        self._scale = len(early) // size[1]
        self._blocks = -(-size[0] // BLOCK), -(-size[1] // BLOCK)
        self._details = [_coarse_and_detail(self._samples(each))[1] for each in self._images]

    def draw(self, field: FlowField) -> Array:
        columns, rows = self._blocks
        x, y = (each[:, :rows, :columns] for each in field[:2])
        weights, (light,) = (each[:, : BLOCK * rows, : BLOCK * columns] for each in field[2:])
        warped = list(map(self._warped, self._images, self._scale * x, self._scale * y))
        # Few pixels take the unmoved frames, so only those pay for them.
        unmoved = weights[2:] * (weights[2:] > LEAST_WEIGHT)
        moving = weights[:2] + weights[2:] - unmoved
        share = moving[0] + moving[1]
        gain, coarse = self._gain(warped, x, y, halved(moving[1]) / (halved(share) + 1e-6))
        gain, rest = (cv2.resize(each, light.shape[::-1]) for each in (gain, (1 - gain) * coarse))
        offset = cv2.accumulateProduct(share, rest, 255 * light)
        if warped[0].ndim == 3:
            offset = offset[..., None] + _tints(warped, 1 - weights.sum(axis=0))
        return self._mixed(warped, [*(gain * moving), *unmoved], offset)

    def _warped(self, image: Array, x: Array, y: Array) -> Array:
        method = cv2.INTER_CUBIC if self._scale <= MAX_CUBIC_SCALE else cv2.INTER_LINEAR
        warped = np.empty(image.shape, np.uint8)
        strips = _Strips(x, BLOCK * self._scale, image.shape, 2)
        for part, (rows, _) in strips:
            across, down = strips.enlarged([x, y], part)
            down += rows.start
            flags = method | cv2.WARP_RELATIVE_MAP
            cv2.remap(image, across, down, flags, warped[rows], cv2.BORDER_REPLICATE)
        return warped

    def _gain(self, warped: list[Array], x: Array, y: Array, blend: Array) -> tuple[Array, Array]:
        """Return, for every block, the factor for the mix's detail, and the mix without detail."""
        early, late = map(self._samples, warped)
        late -= early
        cv2.accumulateProduct(cv2.resize(blend, early.shape[::-1]), late, early)
        coarse, detail = _coarse_and_detail(early)
        early, late = map(moved, self._details, x, y)
        wanted = np.square(early + blend * (late - early)) - ROUNDING_DETAIL**2
        return np.sqrt((wanted / np.square(detail)).clip(1, MAX_GAIN**2)), coarse

    def _mixed(self, warped: list[Array], weights: list[Array], offset: Array) -> Array:
        """The mix takes the place of the first warped image."""
        is_used = cv2.dilate(cv2.compare(weights[2] + weights[3], 0, cv2.CMP_GT), None)  # type: ignore[call-overload]
        planes = [cv2.merge([each] * 3) for each in weights] if offset.ndim == 3 else weights
        first, second = warped
        strips = _Strips(offset, self._scale, first.shape, 3)
        for part, output in strips:
            early, total, late = strips.enlarged([planes[0], offset, planes[1]], part)
            total += np.multiply(early, first[output], out=early)
            late *= second[output]
            left, _, width, _ = cv2.boundingRect(is_used[part])
            if width:
                narrow = part[0], slice(left, left + width)
                area = strips.in_output(narrow)
                for plane, image in zip(planes[2:], self._images, strict=True):
                    (term,) = strips.enlarged([plane], narrow)  # in the place of `early`
                    total[:, area[1]] += np.multiply(term, image[area], out=term)
            cv2.add(total, late, first[output], dtype=cv2.CV_8U)
        return first

    def _samples(self, image: Array) -> Array:
        size = SAMPLES * self._blocks[0], SAMPLES * self._blocks[1]
        samples = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return images.grey(samples).astype(np.float32)


class _Strips:
    """Cuts planes that are shaped like this one into strips, and enlarges those to the output."""

    def __init__(self, plane: Array, zoom: int, output: tuple[int, ...], at_once: int) -> None:
        self._zoom = zoom
        self._height, self._width = output[:2]
        row = zoom**2 * plane[0].size
        self._rows = STRIP_VALUES // row + 1
        # New arrays of this size would be paged in for every strip, which triples the time.
        self._scratches = np.empty((at_once, (self._rows + 2) * row), np.float32)

    def __iter__(self) -> Iterator[tuple[Box, Box]]:
        """Yield each strip's place in a plane, and in the output."""
        rows, columns = (-(-side // self._zoom) for side in (self._height, self._width))
        for top in range(0, rows, self._rows):
            part = slice(top, top + self._rows), slice(0, columns)
            yield part, self.in_output(part)

    def in_output(self, part: Box) -> Box:
        rows, columns = (
            slice(self._zoom * each.start, min(self._zoom * each.stop, side))
            for each, side in zip(part, (self._height, self._width), strict=True)
        )
        return rows, columns

    def enlarged(self, planes: Sequence[Array], part: Box) -> list[Array]:
        """Each holds until a later call needs its place."""
        zoom = self._zoom
        above, left = (min(each.start, 1) for each in part)  # the neighbours weigh in too
        around = np.s_[
            part[0].start - above : part[0].stop + 1, part[1].start - left : part[1].stop + 1
        ]
        height, width = (each.stop - each.start for each in self.in_output(part))
        found = []
        for plane, scratch in zip(planes, self._scratches, strict=False):
            near = plane[around]
            shape = zoom * near.shape[0], zoom * near.shape[1], *near.shape[2:]
            whole = cv2.resize(near, shape[1::-1], scratch[: math.prod(shape)].reshape(shape))
            found.append(whole[zoom * above :, zoom * left :][:height, :width])
        return found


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
