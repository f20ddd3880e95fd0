"""The only work at the output's resolution: two warps, and their mix with the unmoved frames.

Warping and mixing average away some grain and fine detail, so interpolated frames would look softer
than their neighbours, and the picture would pulse. Both are raised to match those.
"""

import math

import cv2
import numpy as np

from evlive import images
from evlive.engine.interpolation.flow_field import FlowField, moved
from evlive.engine.interpolation.log_intensity import BLOCK
from evlive.engine.motion.paths import halved
from evlive.packets import Array, Size

STRIP_VALUES = 200_000  # whole planes of floats would not stay in the cache
LEAST_WEIGHT = 0.05  # of an unmoved frame; less goes to the warped one
# Up to this scale, pictures have detail so fine that only a cubic warp keeps it.
MAX_CUBIC_SCALE = 2
CRISP = np.array([-0.1, 1.2, -0.1], np.float32)  # makes up for the blur of a linear warp
GROUP = 4  # so many pixels of a row are warped as one, if they lie in one pixel of the sensor
# Detail is measured on this many samples a block's side, which fall on different phases of a pixel.
SAMPLES = 3
COARSE_SIGMA = 1.2  # in samples; what is finer is detail
AREA = 5, 5  # in blocks; the detail of this much is raised together
LEAST_DETAIL = 0.05  # grey levels
ROUNDING_DETAIL = 0.35  # rounding the warps and the mix to grey levels adds this much by itself
# In grey levels. Rounding hides weaker grain, and what a mix loses of stronger detail is aliasing.
LEAST_GRAIN, MOST_GRAIN = 0.7, 3.5
MAX_GAIN = 1.6

Box = tuple[slice, slice]


class Warper:
    """Interpolates between two images that show a frame of that size at any whole scale.

    `travel` is how far most of the picture moves between them, in sensor pixels. Threads may share
    a warper.
    """

    def __init__(self, early: Array, late: Array, size: Size, travel: float) -> None:
        self._images = early, late
        self._scale = len(early) // size[1]
        self._blocks = -(-size[0] // BLOCK), -(-size[1] // BLOCK)
        self._sources = [_Source(each, self._scale, travel) for each in self._images]
        self._details = [_coarse_and_detail(self._samples(each))[1] for each in self._images]
        flattest = np.percentile(self._details[0][::3, ::3] + self._details[1][::3, ::3], 33) / 2
        self._is_grainy = LEAST_GRAIN < flattest < MOST_GRAIN

    def draw(self, field: FlowField) -> Array:
        columns, rows = self._blocks
        x, y = (each[:, :rows, :columns] for each in field[:2])
        weights, (light,) = (each[:, : BLOCK * rows, : BLOCK * columns] for each in field[2:])
        warped = list(map(_Source.warped, self._sources, x, y))
        # Few pixels take the unmoved frames, so only those pay for them.
        unmoved = [
            cv2.threshold(each, LEAST_WEIGHT, 0, cv2.THRESH_TOZERO)[1] for each in weights[2:]
        ]
        moving = weights[:2] + weights[2:]
        for weight, kept in zip(moving, unmoved, strict=True):
            weight -= kept
        offset = 255 * light
        if self._is_grainy:
            share = moving[0] + moving[1]
            gain, coarse = self._gain(warped, x, y, halved(moving[1]) / (halved(share) + 1e-6))
            moving *= cv2.resize(gain, light.shape[::-1])
            offset += share * cv2.resize((1 - gain) * coarse, light.shape[::-1])
        if warped[0].ndim == 3:
            offset = offset[..., None] + _tints(warped, 1 - weights.sum(axis=0))
        return self._mixed(warped, [*moving, *unmoved], offset)

    def _gain(self, warped: list[Array], x: Array, y: Array, blend: Array) -> tuple[Array, Array]:
        """Return, for every block, the factor for the mix's detail, and the mix without detail."""
        early, late = map(self._samples, warped)
        late -= early
        cv2.accumulateProduct(cv2.resize(blend, early.shape[::-1]), late, early)
        coarse, detail = _coarse_and_detail(early)
        early, late = map(moved, self._details, x, y)
        wanted = np.square(early + blend * (late - early)) - ROUNDING_DETAIL**2
        gain = np.sqrt((wanted / np.square(detail)).clip(1, MAX_GAIN**2))
        return 1 + (gain - 1) / (1 + np.square(np.square(detail / MOST_GRAIN))), coarse

    def _mixed(self, warped: list[Array], weights: list[Array], offset: Array) -> Array:
        """The mix takes the place of the first warped image."""
        first, second = warped
        is_used = cv2.dilate(cv2.compare(weights[2] + weights[3], 0, cv2.CMP_GT), None)  # type: ignore[call-overload]
        planes = [cv2.merge([each] * 3) for each in weights] if offset.ndim == 3 else weights
        height, width = (side // self._scale for side in first.shape[:2])
        row = self._scale**2 * offset[0].size
        count = STRIP_VALUES // row + 1
        # New arrays of this size would be paged in for every strip, which triples the time.
        sums, terms = np.empty((2, (count + 2) * row), np.float32)
        for top in range(0, height, count):
            rows = slice(top, min(top + count, height))
            strip = rows, slice(0, width)
            total = self._enlarged(offset, strip, sums)
            left, _, used, _ = cv2.boundingRect(is_used[strip])
            for plane, image in zip(planes[2:] if used else (), self._images, strict=False):
                part = rows, slice(left, left + used)
                total[:, self._in_output(part)[1]] += self._weighted(image, plane, part, terms)
            total += self._weighted(first, planes[0], strip, terms)
            last = self._weighted(second, planes[1], strip, terms)
            cv2.add(total, last, first[self._in_output(strip)[0]], dtype=cv2.CV_8U)
        return first

    def _weighted(self, image: Array, weight: Array, part: Box, scratch: Array) -> Array:
        term = self._enlarged(weight, part, scratch)
        term *= image[self._in_output(part)]
        return term

    def _enlarged(self, plane: Array, part: Box, scratch: Array) -> Array:
        """Interpolate a part of a plane from the sensor's pixels to the output's."""
        scale, (rows, columns) = self._scale, part
        above, left = min(rows.start, 1), min(columns.start, 1)  # the neighbours weigh in too
        near = plane[rows.start - above : rows.stop + 1, columns.start - left : columns.stop + 1]
        shape = scale * near.shape[0], scale * near.shape[1], *near.shape[2:]
        whole = cv2.resize(near, shape[1::-1], scratch[: math.prod(shape)].reshape(shape))
        return whole[
            scale * above : scale * (above + rows.stop - rows.start),
            scale * left : scale * (left + columns.stop - columns.start),
        ]

    def _in_output(self, part: Box) -> Box:
        scale, (rows, columns) = self._scale, part
        return np.s_[
            scale * rows.start : scale * rows.stop, scale * columns.start : scale * columns.stop
        ]

    def _samples(self, image: Array) -> Array:
        size = SAMPLES * self._blocks[0], SAMPLES * self._blocks[1]
        samples = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return images.grey(samples).astype(np.float32)


class _Source:
    """An image that is ready to be warped.

    A warp takes about as long for four channels as for one. So in a grey image, each pixel gets its
    neighbours as further channels, and one look-up fetches a whole group.
    """

    def __init__(self, image: Array, scale: int, travel: float) -> None:
        self._shape, self._scale = image.shape, scale
        is_cubic = scale <= MAX_CUBIC_SCALE
        self._method = cv2.INTER_CUBIC if is_cubic else cv2.INTER_LINEAR
        if not is_cubic and scale * travel > 1:
            image = cv2.sepFilter2D(image, -1, CRISP, CRISP)
        self._group = GROUP if image.ndim == 2 and scale % GROUP == 0 else 1
        if margin := self._group - 1:
            wider = cv2.copyMakeBorder(image, 0, 0, margin, margin, cv2.BORDER_REPLICATE)
            width = image.shape[1] + margin
            image = cv2.merge([wider[:, first : first + width] for first in range(GROUP)])
        self._image = image
        self._rows = np.arange(self._shape[0], dtype=np.float32)[:, None]
        self._columns = np.arange(0, self._shape[1], self._group, dtype=np.float32) + margin

    def warped(self, x: Array, y: Array) -> Array:
        """Take offsets in sensor pixels, for every block."""
        zoom = BLOCK * self._scale
        size = zoom * x.shape[1] // self._group, zoom * x.shape[0]
        inside = np.s_[: len(self._rows), : len(self._columns)]
        across, down = (cv2.resize(self._scale * each, size)[inside] for each in (x, y))
        np.add(across, self._columns, out=across)
        np.add(down, self._rows, out=down)
        found = cv2.remap(self._image, across, down, self._method, borderMode=cv2.BORDER_REPLICATE)
        return found.reshape(self._shape)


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
