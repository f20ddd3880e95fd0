"""Undoes long motion blur by following the scene through the exposure.

The double integral gives a burst of sharp but noisy images. Their noise is fixed to the pixels, so
it cancels when they are merged along the scene's paths. A few steps of least squares against the
frame then restore the faint texture that fired no event.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from evlive.engine.motion.paths import Paths, halved, in_view, pixel_grid, sampled, track
from evlive.engine.sensor.contrast import DARK_LEVEL, LOG_INTENSITY, Contrast
from evlive.engine.sensor.integral import latent_images
from evlive.images import block_means
from evlive.packets import Array, Size

# Finding the blur. Lengths are in pixels.
CELL = 16
MIN_BLUR = 2.3
MIN_BLURRED_CELLS, MIN_BLURRED_AREA = 3, 0.08
# A few cells must show more, since fine texture aliases, the more so as the whole view moves.
LOCAL_BLUR, ALIASING = 4.0, 0.6
SLOPE_DAMPING = 0.006**2  # in log intensity a pixel; on less, noise would pass for motion
APERTURE_DAMPING = 0.03  # and so it would along a straight edge
MARGIN_CELLS = 2
SHORT_BLUR = 5.5
SHORT_BURST, LONG_BURST = 7, 11
# Merging.
# A sample counts half where it is this many thresholds, or noise variances, off the middle image.
STEP_TOLERANCE, NOISE_TOLERANCE = 0.48, 1.5
EDGE_TOLERANCE = 0.8  # the fraction of an edge's height that counts as brightness in that
LAG_GAIN, LAG_DAMPING = 1.1, 1e-3
MAX_LAG = 1.5  # in instants
# The images move by this many times the fitted lag. Slow motion hardly shows a lag, so they move
# less where one instant's change has under this fraction of the residual's power.
SHIFT_GAIN, SHIFT_DAMPING = 1.6, 0.8
SOLVER_STEPS = 1.6, 1.6
VALID_RANGE = -0.05, 1.2  # highlights that the frame smeared can be far brighter than white
FADE_IN = 1.5, 3.0  # over these lengths of a path, the result takes the frame's place
LOST = 0.8, 0.95  # and so it does under these confidences
SPECKLED = 0.5, 0.85  # under these confidences, speckle is smoothed
SPECKLE_LEVEL = 0.07  # a larger step is an edge

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Blur:
    """The part of a frame that is blurred enough to be worth the work."""

    box: Box
    length: float  # in pixels, roughly

    @property
    def burst_length(self) -> int:
        return SHORT_BURST if self.length < SHORT_BLUR else LONG_BURST


@dataclass(frozen=True)
class Lag:
    """How late the events are, in fractions of the exposure, by the blur model's residual."""

    measured: float
    shift: float  # as much as is believed
    residual: float  # how far the merged image, blurred again, is from the frame
    residual_on_time: float  # what that should fall to without the lag


@dataclass(frozen=True)
class Deblurred:
    """Each image covers the box, and equals the frame where `strength` is 0."""

    box: Box
    image: Array
    middle: Array  # the double integral alone
    merged: Array  # the mean along the paths, before least squares
    strength: Array  # from 0 to 1
    confidence: Array  # the fraction of the burst that fits the paths
    paths: Paths
    lag: Lag  # the images are moved by its shift


@dataclass(frozen=True)
class ExposurePaths:
    """What later stages keep of a deblurred frame."""

    box: Box
    paths: Paths

    def over(self, offsets: Array, time: float) -> Array:
        """Write the offsets at a time from -0.5 to 0.5 into a frame's, which may lack padding."""
        known = self.paths.offsets
        instant = (time + 0.5) * len(known) - 0.5
        early = min(max(int(instant), 0), len(known) - 2)
        coarse = known[early] + np.float32(instant - early) * (known[early + 1] - known[early])
        part = offsets[self.box]
        dense = cv2.resize(coarse, [side.stop - side.start for side in self.box[::-1]])
        part[:] = dense[: part.shape[0], : part.shape[1]]
        return offsets


def find_blur(luma: Array, exposure_bins: Array, contrast: Contrast) -> Blur | None:
    """`exposure_bins` count the events. Unlike optical flow, this needs no second frame."""
    if min(luma.shape) < 2 * CELL:
        return None
    lengths = contrast.mean * _solved_motion(luma, exposure_bins)
    rows, columns = np.nonzero(lengths >= MIN_BLUR)
    ordered = np.sort(lengths, axis=None)
    longest = float(ordered[-2:].mean())
    is_widespread = len(rows) >= max(MIN_BLURRED_CELLS, MIN_BLURRED_AREA * lengths.size)
    if not (is_widespread or longest >= LOCAL_BLUR + ALIASING * ordered[len(ordered) // 2]):
        return None
    return Blur((_span(rows, luma.shape[0]), _span(columns, luma.shape[1])), longest)


def _solved_motion(luma: Array, exposure_bins: Array) -> Array:
    """Lucas-Kanade in each cell: a pixel's change is the motion times the blurred frame's slope.

    That holds for a blur of any length. The result is in pixels for a threshold of 1.
    """
    level = cv2.pyrDown(cv2.LUT(luma, LOG_INTENSITY))
    dx, dy = (cv2.Sobel(level, -1, *order, ksize=1, scale=0.25) for order in ((1, 0), (0, 1)))
    xx, xy, yy = _in_cells(dx * dx), _in_cells(dx * dy), _in_cells(dy * dy)
    damping = SLOPE_DAMPING + APERTURE_DAMPING * (xx + yy)
    xx, yy = xx + damping, yy + damping
    lengths = np.zeros_like(xx)
    for bins in np.split(exposure_bins, 2):  # each half apart, as the motion may turn round
        change = cv2.GaussianBlur(cv2.pyrDown(bins.sum(axis=0)), (3, 3), 0.6)
        xt, yt = _in_cells(dx * change), _in_cells(dy * change)
        lengths += np.hypot(yy * xt - xy * yt, xx * yt - xy * xt)
    return lengths / (xx * yy - xy * xy)


def _in_cells(halved_image: Array) -> Array:
    return block_means(halved_image, CELL // 2)


def _span(cells: Array, side: int) -> slice:
    """A scene that is blurred nearly throughout is taken whole, which leaves no seam."""
    start = max(int(cells.min()) - MARGIN_CELLS, 0) * CELL
    stop = min((int(cells.max()) + 1 + MARGIN_CELLS) * CELL, side)
    return slice(0, side) if stop - start > 2 * side / 3 else slice(start, stop)


def deblur(
    frame: Array,
    blur: Blur,
    contrast: Contrast,
    intensity_at: Callable[[int], Array],
    gamma: float = 1.0,
) -> Deblurred:
    """`frame` is between 0 and 1. `intensity_at` gives its relative intensity at some instants."""
    frame = frame[blur.box]
    burst = latent_images(frame, intensity_at(blur.burst_length)[:, *blur.box])
    # Lifted shadows would outweigh what moves, and a tone curve fits one threshold only roughly.
    paths = track(burst if gamma == 1 else np.maximum(burst, 0) ** np.float32(gamma))
    step = contrast.mean * gamma**0.5
    size = frame.shape[1], frame.shape[0]
    fine, coarse = _Warps(paths, size, 1), _Warps(paths, size, 2)
    merged, weights = _merged(burst, fine, coarse, step)
    fits = [_warped(*each) for each in zip(weights, coarse.backwards, strict=True)]
    lag = _BlurModel([halved(each) for each in burst], fits, coarse).lag(halved(merged))
    on_time = fine.at(len(burst) // 2 - len(burst) * lag.shift)
    merged, middle = (
        sampled(each, on_time, cv2.INTER_CUBIC) for each in (merged, burst[len(burst) // 2])
    )
    model = _BlurModel(list(burst), [cv2.resize(each, size) for each in fits], fine)
    image = model.deconvolved(merged)
    confidence = cv2.resize(np.mean(weights, axis=0), size)
    strength = _strength(paths, confidence)
    speckle = _speckle(image, confidence)
    image, middle, merged = (
        frame + strength * ((each - speckle).clip(*VALID_RANGE) - frame)
        for each in (image, middle, merged)
    )
    return Deblurred(blur.box, image, middle, merged, strength, confidence, paths, lag)


def _speckle(image: Array, confidence: Array) -> Array:
    """Where few instants fit, the merge has not averaged the events' noise away."""
    low, high = SPECKLED
    fraction = ((high - cv2.blur(confidence, (5, 5))) / np.float32(high - low)).clip(0, 1)
    return fraction * (image - cv2.bilateralFilter(image, 5, SPECKLE_LEVEL, 1.0))


def _strength(paths: Paths, confidence: Array) -> Array:
    """The frame is blurred where the paths are long, and where things move that they lost."""
    lengths = paths.lengths()
    fitting = cv2.resize(confidence, lengths.shape[::-1], interpolation=cv2.INTER_AREA)
    strength = np.maximum(np.interp(lengths, FADE_IN, (0, 1)), np.interp(fitting, LOST, (1, 0)))
    return cv2.resize(strength.astype(np.float32), confidence.shape[::-1])


class _Warps:
    """The maps between the middle image and each instant, on a grid with this stride."""

    def __init__(self, paths: Paths, size: Size, stride: int) -> None:
        size = size[0] // stride, size[1] // stride
        offsets = [cv2.resize(each / stride, size) for each in paths.offsets]
        self.forwards = [pixel_grid(size) + each for each in offsets]
        self.backwards = [cv2.subtract(pixel_grid(size), each, each) for each in offsets]

    def at(self, instant: float) -> Array:
        """Return the forward map between two instants."""
        early, late = self.forwards[int(instant) :][:2]
        return cv2.addWeighted(early, 1 - instant % 1, late, instant % 1, 0)


def _merged(burst: Array, fine: _Warps, coarse: _Warps, step: float) -> tuple[Array, list[Array]]:
    """Return the mean along the paths, and coarse weights, which are low at occlusions."""
    middle = burst[len(burst) // 2]
    warped = [sampled(*each, cv2.INTER_CUBIC) for each in zip(burst, fine.forwards, strict=True)]
    small = halved(middle)
    # Real events jitter in time, which at a strong edge is a large error in brightness.
    edges = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    power = np.square(cv2.scaleAdd(edges, EDGE_TOLERANCE, np.abs(small)) + np.float32(DARK_LEVEL))
    errors = [
        cv2.GaussianBlur(halved(np.square(each - middle)), (3, 3), 0) / power for each in warped
    ]
    # Good paths leave the events' steps and noise, which the nearer instants show.
    noise = float(np.median(errors[len(burst) // 4][::4, ::4]))
    tolerance = (STEP_TOLERANCE * step) ** 2 + NOISE_TOLERANCE * noise
    total, total_weight = np.zeros((2, *middle.shape), np.float32)
    weights = []
    for image, error, places in zip(warped, errors, coarse.forwards, strict=True):
        misfit = np.square(np.square(np.minimum(error / np.float32(tolerance), 100)))
        weights.append(in_view(places) / (1 + misfit))
        weight = cv2.resize(weights[-1], middle.shape[::-1])
        cv2.accumulateProduct(image, weight, total)
        total_weight += weight
    return total / total_weight, weights


class _BlurModel:
    """Blurs an image along the paths, and compares that with the frame.

    The frame is the mean of the burst. So where a path does not fit, that instant's own image
    stands in.
    """

    def __init__(self, burst: list[Array], fits: list[Array], warps: _Warps) -> None:
        self._burst = burst
        self._fits = fits
        self._warps = warps

    def lag(self, image: Array) -> Lag:
        """Late events give the scene of an earlier time.

        The residual shows the lag, less the part of it that the merged image has taken up.
        """
        moved = self._moved(image)
        change = np.zeros_like(image)  # of the frame, were it exposed one instant later
        for (early, late), fits in zip(pairwise(moved), pairwise(self._fits), strict=True):
            cv2.accumulateProduct(late - early, np.minimum(*fits), change)
        change /= len(moved) - 1
        taken_up = self._moved(self._spread(change))
        change -= sum(map(np.multiply, taken_up, self._fits)) / len(moved)
        residual = self._residual(moved)
        agreement = cv2.sumElems(residual * change)[0]
        power, noise = (cv2.norm(each, cv2.NORM_L2SQR) for each in (change, residual))
        fitted = agreement / (power + LAG_DAMPING)
        believed = SHIFT_GAIN * agreement / (max(power, SHIFT_DAMPING * noise) + LAG_DAMPING)
        measured, shift = np.clip([LAG_GAIN * fitted, believed], -MAX_LAG, MAX_LAG) / len(moved)
        left = cv2.norm(residual, change * np.float32(fitted), cv2.NORM_L1)
        return Lag(float(measured), float(shift), cv2.norm(residual, cv2.NORM_L1), left)

    def deconvolved(self, image: Array) -> Array:
        """Landweber's iteration."""
        for step in SOLVER_STEPS:
            image = cv2.scaleAdd(self._spread(self._residual(self._moved(image))), step, image)
        return image

    def _moved(self, image: Array) -> list[Array]:
        return [sampled(image, places) for places in self._warps.backwards]

    def _residual(self, moved: list[Array]) -> Array:
        total = np.zeros_like(moved[0])
        for latent, image, fit in zip(self._burst, moved, self._fits, strict=True):
            cv2.accumulateProduct(latent - image, fit, total)
        return total / len(moved)

    def _spread(self, residual: Array) -> Array:
        """The transpose of the blur."""
        total = np.zeros_like(residual)
        for places in self._warps.forwards:
            total += _warped(residual, places)
        return total / len(self._warps.forwards)


def _warped(image: Array, places: Array) -> Array:
    """What lies outside the image is 0."""
    return cv2.remap(image, places, None, cv2.INTER_LINEAR)
