"""Fits contrast thresholds and the time offset to what frames and events both saw.

Between two events of one polarity that follow closely, a pixel's log intensity is known: it moves
one threshold. Frames that catch a pixel on such a ramp are compared with each other. Elsewhere the
level is uncertain by up to a threshold, in a way that would bias the fit.
"""

from dataclasses import dataclass

import numpy as np

from calibration.take import Take
from evlive.calibration_files.sensor import MAX_OFFSET_US
from evlive.errors import EvliveError
from evlive.packets import Array

MAX_PIXELS = 25_000
RAMP_US = 40_000  # the longest pause between two events of a ramp
MAX_FRAMES_APART = 12
MIN_PAIRS = 400
MIN_EXPLAINED = 0.6  # of the variance of the frames' changes
GREY_RANGE = 8, 247  # outside it, frames are noise or clipped
DARK_LEVELS = 0.0, 0.004, 0.01, 0.02, 0.03, 0.045, 0.065, 0.09, 0.13
EXPOSURE_POINTS = (np.arange(5) + 0.5) / 5
SEARCH_STEP_US = 1000
MAX_OFFSET_DOUBT_US = 300


@dataclass(frozen=True)
class ThresholdFit:
    on: float
    off: float
    predicted: Array  # changes in log intensity, by the events
    measured: Array  # and by the frames
    misfit: float
    shadow_excess: float  # how much more the events seem to stand for in dark pixels than in bright


@dataclass(frozen=True)
class OffsetSearch:
    offsets_us: Array
    misfits: Array
    best_us: int | None


class Ramps:
    """Every pixel's events in a row, with running counts of each polarity."""

    def __init__(self, take: Take, hot: Array) -> None:
        chosen = ~hot.ravel() & (np.random.default_rng(0).random(hot.size) < MAX_PIXELS / hot.size)
        keep = np.flatnonzero(chosen[take.pixels])
        order = keep[np.argsort(take.pixels[keep], kind="stable")]
        self._take, self._pixels = take, np.unique(take.pixels[keep])
        if len(order) < MIN_PAIRS:
            raise EvliveError(
                "there are too few events; film a textured scene while moving the camera"
            )
        self._span = 4 * (take.span_us + RAMP_US + MAX_OFFSET_US)
        self._keys = take.pixels[order] * self._span + take.times_us[order]
        self._rising = take.rising[order]
        self._counts = np.cumsum([self._rising, ~self._rising], axis=1)
        self._greys = take.images.reshape(len(take.images), -1)[:, self._pixels].T

    def fit(self, offset_us: int, dark_level: float, share: slice = slice(None)) -> ThresholdFit:
        """`share` picks the pixels to use."""
        take, greys = self._take, self._greys[share]
        starts = self._pixels[share, None] * self._span + take.starts_us + offset_us
        usable = (
            self._levels(starts + take.exposures_us // 2)[1]
            & (greys > GREY_RANGE[0])
            & (greys < GREY_RANGE[1])
        )
        pixel, frame = np.nonzero(usable)
        levels, _ = self._levels(
            starts[usable][:, None] + take.exposures_us[frame, None] * EXPOSURE_POINTS
        )
        paired = (np.diff(pixel) == 0) & (np.diff(frame) <= MAX_FRAMES_APART)
        if paired.sum() < MIN_PAIRS // (share.step or 1):
            raise EvliveError(
                "too little moves; film a textured scene for some seconds while moving the camera"
            )
        counted = np.diff(levels.mean(axis=2), axis=1).T[paired] * [1, -1]
        logs, weights = np.log(greys[usable] / 255 + dark_level), np.ones(paired.sum())
        thresholds = np.zeros(2)
        for _ in range(6):
            # A frame averages light, not its logarithm.
            within = thresholds[0] * levels[0] - thresholds[1] * levels[1]
            convexity = np.log(np.exp(within - within.mean(axis=1, keepdims=True)).mean(axis=1))
            measured = np.diff(logs - convexity)[paired]
            thresholds = _solve(counted, measured, np.abs(counted).sum(axis=1), weights).clip(0, 3)
            errors = measured - counted @ thresholds
            weights = 1 / (1 + (errors / (8 * np.median(np.abs(errors)) + 1e-6)) ** 2)
        misfit = float(np.abs(errors).mean() / (np.abs(measured).mean() + 1e-9))
        predicted, brightness = counted @ thresholds, (logs[1:] + logs[:-1])[paired]
        darkness = brightness.mean() - brightness
        trend = np.column_stack([predicted, predicted * darkness])
        excess = _solve(trend, measured, measured * darkness, weights)[1]
        on, off = thresholds.tolist()
        return ThresholdFit(on, off, predicted, measured, misfit, float(excess))

    def _levels(self, keys: Array) -> tuple[Array, Array]:
        """Return the ON and OFF counts, interpolated, and whether each instant is on a ramp."""
        after = self._keys.searchsorted(keys).clip(1, len(self._keys) - 1)
        pause, rising = self._keys[after] - self._keys[after - 1], self._rising[after]
        share = (keys - self._keys[after - 1]) / np.maximum(pause, 1)
        same_pixel = (pause < self._span // 2) & (share >= 0) & (share <= 1)
        on_ramp = same_pixel & (pause <= RAMP_US) & (rising == self._rising[after - 1])
        # Before a pixel's first event, the running counts are those at the end of the pixel before.
        return self._counts[:, after - 1] + share * same_pixel * np.array(
            [rising, ~rising]
        ), on_ramp


def _solve(columns: Array, measured: Array, second_instrument: Array, weights: Array) -> Array:
    """Fit two factors by instrumental variables.

    The events are the noisier side, so least squares on them would give thresholds too low.
    """
    instruments = np.array([measured, second_instrument]) * weights
    return np.linalg.lstsq(instruments @ columns, instruments @ measured)[0]


def fit_thresholds(ramps: Ramps) -> tuple[ThresholdFit, OffsetSearch]:
    offsets = np.arange(-MAX_OFFSET_US, MAX_OFFSET_US + 1, SEARCH_STEP_US)
    misfits = np.array([ramps.fit(offset, 0.03).misfit for offset in offsets.tolist()])
    offset = int(offsets[misfits.argmin()])
    # Dark current bends the logarithm. At its true level, one threshold fits every brightness.
    dark_level = min(DARK_LEVELS, key=lambda level: abs(ramps.fit(offset, level).shadow_excess))
    fit = ramps.fit(offset, dark_level)
    explained = 1 - np.var(fit.measured - fit.predicted) / np.var(fit.measured)
    if (
        not explained >= MIN_EXPLAINED
        or not 0.02 <= min(fit.on, fit.off) <= max(fit.on, fit.off) <= 2
    ):
        raise EvliveError(
            f"events explain only {max(explained, 0):.0%} of what changes between frames; "
            "film a bright, textured scene with a short, fixed exposure"
        )
    # Two halves of the pixels must agree, or the motion was too slow to time.
    halves = [_lowest(ramps, offset, dark_level, slice(half, None, 2)) for half in (0, 1)]
    agreed = np.ptp(halves) <= 2 * MAX_OFFSET_DOUBT_US and abs(np.mean(halves)) < MAX_OFFSET_US
    best = round(float(np.mean(halves))) if agreed else None
    return ramps.fit(offset if best is None else best, dark_level), OffsetSearch(
        offsets, misfits, best
    )


def _lowest(ramps: Ramps, near_us: int, dark_level: float, share: slice) -> float:
    """Return the vertex of a parabola through the misfits around an offset, or NaN."""
    steps = np.linspace(-1.5, 1.5, 7)
    misfits = [
        ramps.fit(near_us + round(step * SEARCH_STEP_US), dark_level, share).misfit
        for step in steps
    ]
    curvature, slope, _ = np.polyfit(steps, np.square(misfits), 2)
    vertex = -slope / (2 * curvature) if curvature > 0 else np.inf
    return near_us + vertex * SEARCH_STEP_US if abs(vertex) <= steps[-1] else np.nan
