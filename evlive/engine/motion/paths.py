"""Follows each point of the scene through a burst of images, with Lucas-Kanade."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from evlive.packets import Array, Size

CELL = 4  # half-resolution pixels a side that share a path
WINDOW_SIGMA = 0.9  # in cells
# Where a window has no texture, a wide one decides, and then the whole image.
WIDE_WINDOW = 9, 9
WIDE_WEIGHT, GLOBAL_WEIGHT = 0.08, 0.01
DAMPING = 1e-5
OUTLIER = 0.3  # an error of this much in log intensity counts half
SHADOW_LEVEL = 0.15  # keeps the noise of dark areas from outweighing the rest
MAX_DEGREE = 4  # of a path, as a polynomial in time


@dataclass(frozen=True)
class Paths:
    """Where the points of the middle image are at each instant.

    `offsets` is (instants, rows, columns, 2): x and y in pixels, on a coarse grid over the image.
    """

    offsets: Array

    def lengths(self) -> Array:
        """Return how far each point travels, with the half slices at both ends."""
        steps = np.diff(self.offsets, axis=0)
        return np.hypot(steps[..., 0], steps[..., 1]).mean(axis=0) * len(self.offsets)

    def at_start(self) -> Array:
        """Return the offsets at the start of the first instant's slice of time."""
        return self.offsets[0] + (self.offsets[0] - self.offsets[1]) / 2


@lru_cache(maxsize=8)
def pixel_grid(size: Size) -> Array:
    return np.ascontiguousarray(np.indices(size[::-1], np.float32)[::-1].transpose(1, 2, 0))


def sampled(image: Array, places: Array, method: int = cv2.INTER_LINEAR) -> Array:
    return cv2.remap(image, places, None, method, borderMode=cv2.BORDER_REPLICATE)


def in_view(places: Array) -> Array:
    """Return 1 for the places that lie in an image of their own size, and 0 for the others."""
    height, width = places.shape[:2]
    inside = cv2.inRange(places, (-0.5, -0.5), (width - 0.5, height - 0.5))
    return np.multiply(inside, np.float32(1 / 255))


def halved(image: Array) -> Array:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def track(burst: Array, gain: float = 1) -> Paths:
    """Take an odd number of images between 0 and 1, evenly spaced in time.

    A `gain` below 1 shortens each step. Whole steps overshoot on stripes a few pixels apart.
    """
    size = np.array(burst.shape[:0:-1])
    reduced = np.maximum(size // (2 * CELL), 1) * CELL  # whole cells are many times faster to pool
    textures = [_texture(image, reduced.tolist()) for image in burst]
    flows = _smoothed(_tracked_outwards(textures, gain))
    # The mean along the first paths is a far less noisy template than the middle image.
    total, count = np.zeros((2, *textures[0].shape), np.float32)
    warps = [_Warp(texture, flow) for texture, flow in zip(textures, flows, strict=True)]
    for warp in warps:
        cv2.accumulateProduct(warp.image, warp.in_view, total)
        count += warp.in_view
    template = total / count
    gradient = _gradient(template, gain)
    flows = _smoothed([warp.refined(template, gradient) for warp in warps])
    return Paths(flows * (size / reduced).astype(np.float32))


def band_passed(level: Array, size: Size | None = None) -> Array:
    """Keep what Lucas-Kanade can follow of a log intensity: neither its noise nor its shading."""
    level = cv2.GaussianBlur(level, (3, 3), 0.6)
    level = cv2.resize(level, size) if size else level
    return level - cv2.GaussianBlur(level, (9, 9), 1.5)


def refined_flow(
    template: Array, image: Array, guess: Array, gain: float = 1, stiffness: float = 1
) -> Array:
    """Improve a coarse grid of offsets, from the template's points to their places in the image.

    `stiffness` multiplies the weights of the wide window and of the whole image.
    """
    warp = _Warp(image, guess)
    mean = cv2.addWeighted(template, 0.5, warp.image, 0.5, 0)
    return warp.refined(template, _gradient(mean, gain), stiffness)


def _texture(image: Array, size: Size) -> Array:
    return band_passed(cv2.log(np.maximum(halved(image), 0) + np.float32(SHADOW_LEVEL)), size)


def _tracked_outwards(textures: list[Array], gain: float) -> list[Array]:
    """Align each image with the middle one, from a guess that continues the path so far."""
    middle = len(textures) // 2
    template = textures[middle]

    def aligned(index: int, guess: Array) -> Array:
        return refined_flow(template, textures[index], guess, gain)

    rows, columns = (side // CELL for side in template.shape)
    flows = {middle: np.zeros((rows, columns, 2), np.float32)}
    flows[middle + 1] = aligned(middle + 1, aligned(middle + 1, flows[middle]))
    flows[middle - 1] = aligned(middle - 1, -flows[middle + 1])
    for distance in range(2, middle + 1):
        for step in 1, -1:
            index = middle + step * distance
            last, earlier = flows[index - step], flows[index - 3 * step]
            flows[index] = aligned(index, last + (last - earlier) / 2)
    return [flows[index] for index in sorted(flows)]


def _smoothed(flows: list[Array]) -> Array:
    """Fit polynomials in time, and move them so that they pass through the middle image."""
    degree = min(MAX_DEGREE, len(flows) // 2)
    basis = np.linspace(-1, 1, len(flows))[:, None] ** np.arange(degree + 1)
    fit = (basis[:, 1:] @ np.linalg.pinv(basis)[1:]).astype(np.float32)
    # einsum, since BLAS would wake a thread pool that then spins against the network's.
    return np.einsum("ab,b...->a...", fit, np.array(flows))


def _gradient(image: Array, gain: float) -> tuple[Array, Array]:
    """Steeper slopes give a shorter step."""
    scale = 1 / (8 * gain)
    return cv2.Sobel(image, -1, 1, 0, scale=scale), cv2.Sobel(image, -1, 0, 1, scale=scale)


class _Warp:
    """An image, warped back by a coarse flow."""

    def __init__(self, image: Array, flow: Array) -> None:
        size = image.shape[1], image.shape[0]
        self._flow = flow
        self._dense = cv2.resize(flow, size)
        places = self._dense + pixel_grid(size)
        self.image = sampled(image, places)
        self.in_view = in_view(places)

    def refined(
        self, template: Array, gradient: tuple[Array, Array], stiffness: float = 1
    ) -> Array:
        """Solve for the whole flow, not a step, which also smooths the flow's own noise."""
        dx, dy = gradient
        error = template - self.image
        weight = self.in_view / (1 + error * error * np.float32(OUTLIER**-2))
        u, v = cv2.split(self._dense)
        target = error + dx * u + dy * v
        along_x, along_y = weight * dx, weight * dy
        products = along_x * dx, along_x * dy, along_y * dy, along_x * target, along_y * target
        xx, xy, yy, xt, yt = cv2.split(_pooled(products, len(self._flow), stiffness))
        xx += DAMPING
        yy += DAMPING
        xt += DAMPING * self._flow[..., 0]
        yt += DAMPING * self._flow[..., 1]
        determinant = xx * yy - xy * xy
        return cv2.merge([(yy * xt - xy * yt) / determinant, (xx * yt - xy * xt) / determinant])


def _pooled(planes: tuple[Array, ...], rows: int, stiffness: float) -> Array:
    """A cell's side is a power of two."""
    while len(planes[0]) > rows:
        planes = tuple(map(halved, planes))
    sums = cv2.merge(planes)
    near = cv2.GaussianBlur(sums, (5, 5), WINDOW_SIGMA)
    wide = cv2.blur(cv2.blur(near, WIDE_WINDOW), WIDE_WINDOW)
    overall = np.array([GLOBAL_WEIGHT * cv2.mean(each)[0] for each in planes], np.float32)
    return cv2.scaleAdd(wide, stiffness * WIDE_WEIGHT, near) + np.float32(stiffness) * overall
