"""Fits contrast thresholds to what frames and events both saw.

Between two events of one polarity that follow closely, a pixel's log intensity is known: it moves
one threshold. Frames that catch a pixel on such a ramp are compared with each other. Elsewhere the
level is uncertain by up to a threshold, in a way that would bias the fit.
"""

from dataclasses import dataclass

import numpy as np

from calibration.take import SensorTake
from evlive.errors import EvliveError
from evlive.packets import Array

MAX_SAMPLES = 600_000  # pixels times frames
RAMP_US = 40_000  # the longest pause between two events of a ramp
MAX_FRAMES_APART = 12
MIN_PAIRS = 400
BALANCED_AFTER = 20  # events of each polarity, beside which the scene's own change is small
MIN_EXPLAINED = 0.6  # of the variance of the frames' changes
GREY_RANGE = 8, 247  # outside it, frames are noise or clipped
USUAL_DARK_LEVEL = 0.03
DARK_LEVELS = 0.0, 0.004, 0.01, 0.02, 0.03, 0.045, 0.065, 0.09, 0.13
EXPOSURE_POINTS = 5, 24  # at least and at most
POINT_STEP_US = 1500


@dataclass(frozen=True)
class ThresholdFit:
    on: float
    off: float
    predicted: Array  # changes in log intensity, by the events
    measured: Array  # and by the frames
    dark_level: float
    shadow_excess: float  # how much more the events seem to stand for in dark pixels than in bright

    @property
    def explained(self) -> float:
        return float(1 - np.var(self.measured - self.predicted) / np.var(self.measured))


class Ramps:
    """Every pixel's events in a row, with running counts of each polarity."""

    def __init__(self, take: SensorTake, hot: Array) -> None:
        share = MAX_SAMPLES / take.images.size
        chosen = ~hot.ravel() & (np.random.default_rng(0).random(hot.size) < share)
        keep = np.flatnonzero(chosen[take.pixels])
        order = keep[np.argsort(take.pixels[keep], kind="stable")]
        self._pixels = np.flatnonzero(np.bincount(take.pixels[keep]))
        if len(order) < MIN_PAIRS:
            raise EvliveError(
                "there are too few events; film a textured scene while moving the camera"
            )
        self._span = 4 * (take.span_us + RAMP_US)
        self._keys = take.pixels[order] * self._span + take.times_us[order]
        self._rising = take.rising[order]
        self._counts = np.cumsum([self._rising, ~self._rising], axis=1)
        self._catch(take)

    def _catch(self, take: SensorTake) -> None:
        """Find the frames that catch each pixel on a ramp, and its levels over their exposures."""
        greys = take.images.reshape(len(take.images), -1)[:, self._pixels].T
        starts = self._pixels[:, None] * self._span + take.starts_us
        usable = self._levels(starts + take.exposures_us // 2)[1]
        usable &= (greys > GREY_RANGE[0]) & (greys < GREY_RANGE[1])
        pixel, frame = np.nonzero(usable)
        count = np.clip(take.exposures_us.max() // POINT_STEP_US, *EXPOSURE_POINTS)
        shares = (np.arange(count) + 0.5) / count
        instants = starts[usable][:, None] + take.exposures_us[frame, None] * shares
        self._caught = self._levels(instants)[0] * self._balance()[:, pixel, None]
        self._greys = greys[usable]
        self._paired = (np.diff(pixel) == 0) & (np.diff(frame) <= MAX_FRAMES_APART)
        if self._paired.sum() < MIN_PAIRS:
            raise EvliveError(
                "too little moves; film a textured scene for some seconds while moving the camera"
            )

    def _balance(self) -> Array:
        """Return factors for each pixel's ON and OFF counts, which undo their own imbalance.

        Brightness comes back to about where it was, so a busy pixel's surplus of one polarity shows
        how its two thresholds differ from the chip's. Left in, it makes the level drift.
        """
        ends = self._keys.searchsorted((self._pixels + 1) * self._span - self._span // 2) - 1
        on, off = np.diff(self._counts[:, ends], axis=1, prepend=0) + 1
        surplus = np.log(on / off) - np.log(on.sum() / off.sum())
        certainty = on * off / (on * off + BALANCED_AFTER**2)
        return np.exp(np.outer([-0.5, 0.5], surplus * certainty))

    def fit(self, dark_level: float) -> ThresholdFit:
        levels, paired = self._caught, self._paired
        counted = np.diff(levels.mean(axis=2), axis=1).T[paired] * [1, -1]
        logs = np.log(self._greys / 255 + dark_level)
        swings = (levels - levels.mean(axis=2, keepdims=True)).astype(np.float32)
        weights = np.ones(paired.sum())
        thresholds = np.zeros(2)
        for _ in range(6):
            # A frame averages light, not its logarithm.
            on, off = thresholds.tolist()
            convexity = np.log(np.exp((on * swings[0] - off * swings[1]).clip(-9, 9)).mean(axis=1))
            measured = np.diff(logs - convexity)[paired]
            thresholds = _solve(counted, measured, np.abs(counted).sum(axis=1), weights).clip(0, 3)
            errors = measured - counted @ thresholds
            weights = 1 / (1 + (errors / (8 * np.median(np.abs(errors)) + 1e-6)) ** 2)
        predicted = counted @ thresholds
        brightness = (logs[1:] + logs[:-1])[paired]
        darkness = brightness.mean() - brightness
        trend = np.column_stack([predicted, predicted * darkness])
        excess = _solve(trend, measured, measured * darkness, weights)[1]
        on, off = thresholds.tolist()
        return ThresholdFit(on, off, predicted, measured, dark_level, float(excess))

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


def _doubt(fit: ThresholdFit) -> float:
    """Dark current bends the logarithm. At its true level, one threshold fits every brightness.

    Noise mimics such a bend, so the noisier a fit, the nearer it is held to the usual level.
    """
    oddness = abs(np.log((fit.dark_level + 0.02) / (USUAL_DARK_LEVEL + 0.02)))
    return abs(fit.shadow_excess) + 0.5 * (1 - fit.explained) * oddness


def fit_thresholds(ramps: Ramps) -> ThresholdFit:
    fit = min(map(ramps.fit, DARK_LEVELS), key=_doubt)
    if not (
        fit.explained >= MIN_EXPLAINED and all(0.02 <= each <= 2 for each in (fit.on, fit.off))
    ):
        raise EvliveError(
            f"events explain only {max(fit.explained, 0):.0%} of what changes between frames; "
            "film a bright, textured scene with a short, fixed exposure"
        )
    return fit
