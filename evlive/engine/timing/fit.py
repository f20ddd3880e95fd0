"""The offset, exposure, polarity and shift that fit some pairs of frames best."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evlive.engine.timing.correlation import (
    SHIFTS,
    STRONG_CORRELATION,
    PairCorrelation,
    Shift,
    mean_correlations,
    reach_of,
)
from evlive.engine.timing.timing import Flip
from evlive.packets import Array

OFFSET_STEPS = 81
EXPOSURE_STEPS = 11
# A correction must leave this many times less of the frames' change unexplained than a simpler one.
CLEAR_GAIN, CLEAR_SHIFT_GAIN = 2.0, 1.25


@dataclass(frozen=True)
class TimingFit:
    pairs: Sequence[PairCorrelation]
    flip: Flip
    inverted: bool
    shift: Shift
    offset_us: int
    exposure_us: int  # of the frames that state none; 0 if all do
    correlation: float
    interval_us: int
    speed: float  # in pixels a microsecond
    offsets_us: Array  # all that were tried
    correlations: Array

    def correlation_at(self, offset_us: float, exposure_us: float | None = None) -> float:
        exposure_us = self.exposure_us if exposure_us is None else exposure_us
        by_shift = mean_correlations(self.pairs, np.array([offset_us]), exposure_us)[0]
        return float(by_shift[SHIFTS.index(self.shift)]) * (-1 if self.inverted else 1)

    def offsets_of_pairs(self) -> Array:
        """Return each pair's own best offset, near that of all."""
        offsets_us = self.offset_us + np.linspace(-1, 1, OFFSET_STEPS) * self.interval_us / 4
        curves = np.array([each.correlations(offsets_us, self.exposure_us) for each in self.pairs])
        curves = curves[..., SHIFTS.index(self.shift)] * (-1 if self.inverted else 1)
        return offsets_us[curves.argmax(axis=1)]

    def gain_over(self, offset_us: float, exposure_us: float | None = None) -> float:
        return float(gain(self.correlation, self.correlation_at(offset_us, exposure_us)))


def gain(correlation: float | Array, other: float | Array) -> Any:
    """Return how many times as much of the frames' change the other leaves unexplained."""
    return (1 - np.maximum(other, 0) ** 2) / np.maximum(1 - np.square(correlation), 1e-6)


def exposures_to_try(pairs: Sequence[PairCorrelation], interval_us: int) -> Array:
    all_stated = all(min(pair.exposures_us) for pair in pairs)
    return np.linspace(0, interval_us, 1 if all_stated else EXPOSURE_STEPS)


def fit_timing(
    pairs: Sequence[PairCorrelation],
    near_us: int = 0,
    inverted: bool = False,
    may_shift: bool = False,
) -> TimingFit:
    """Where several answers fit, take the nearest to this offset and polarity, without a shift."""
    flip = Counter(pair.flip for pair in pairs).most_common(1)[0][0]
    pairs = [pair for pair in pairs if pair.flip == flip]
    interval_us = int(np.median([pair.interval_us for pair in pairs]))
    reach_us = reach_of(interval_us)
    offsets_us = near_us + np.linspace(-reach_us, reach_us, OFFSET_STEPS)
    exposures_us = exposures_to_try(pairs, interval_us)
    tables = np.array([mean_correlations(pairs, offsets_us, each) for each in exposures_us])
    tables = tables[..., : len(SHIFTS) if may_shift else 1] * (-1 if inverted else 1)
    curves = np.array([tables.max(axis=0), -tables.min(axis=0)])
    turned, column, shift = _simplest_peak(curves)
    table = tables[..., shift] * (-1 if turned else 1)
    row = int(table[:, column].argmax())
    return TimingFit(
        pairs,
        flip,
        inverted != turned,
        SHIFTS[shift],
        _refined(offsets_us, table[row], column),
        _refined(exposures_us, table[:, column], row),
        float(table[row, column]),
        interval_us,
        float(np.median([pair.speed for pair in pairs])),
        offsets_us,
        table[row],
    )


def _simplest_peak(curves: Array) -> tuple[bool, int, int]:
    """Take correlations by polarity, offset and shift; return the place of a peak.

    Under periodic motion, a delay with inverted polarity fits as well as the right timing. And in
    a steady pan, a shift is much like a delay.
    """
    by_shift = curves.max(axis=(0, 1))
    shift = int(by_shift.argmax())
    delays = np.abs(curves.max(axis=0).argmax(axis=0) - OFFSET_STEPS // 2)
    # A shift that also needs a longer delay claims two faults, which may only cancel each other.
    needed = CLEAR_GAIN if delays[shift] > delays[0] + 1 else CLEAR_SHIFT_GAIN
    if by_shift[shift] < STRONG_CORRELATION or gain(by_shift[shift], by_shift[0]) < needed:
        shift = 0
    curves, best = curves[..., shift], by_shift[shift]
    padded = np.pad(curves, ((0, 0), (1, 1)), constant_values=-1)
    is_peak = (curves >= padded[:, :-2]) & (curves >= padded[:, 2:])
    fits = is_peak & (curves >= min(best, STRONG_CORRELATION)) & (gain(best, curves) < CLEAR_GAIN)
    peaks = np.argwhere(fits).tolist()
    turned, column = min(peaks, key=lambda each: (each[0], abs(each[1] - OFFSET_STEPS // 2)))
    return bool(turned), column, shift


def _refined(places: Array, values: Array, peak: int) -> int:
    """Refine one of evenly spaced places by a parabola through its neighbours."""
    if not 0 < peak < len(values) - 1:
        return round(places[peak])
    left, middle, right = values[peak - 1 : peak + 2].tolist()
    step = (left - right) / (2 * min(left - 2 * middle + right, -1e-9))
    return round(places[peak] + min(max(step, -1), 1) * (places[1] - places[0]))
