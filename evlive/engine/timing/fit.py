"""The offset, exposure and polarity that fit some pairs of frames best."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evlive.engine.timing.evidence import Evidence, mean_correlations, reach_of
from evlive.engine.timing.timing import Flip
from evlive.packets import Array

OFFSET_STEPS = 81
EXPOSURE_STEPS = 11


@dataclass(frozen=True)
class TimingFit:
    pairs: Sequence[Evidence]
    flip: Flip
    inverted: bool
    offset_us: int
    exposure_us: int  # of the frames that state none; 0 if all do
    correlation: float
    interval_us: int
    speed: float  # in pixels a microsecond
    offsets_us: Array  # all that were tried
    correlations: Array

    def correlation_at(self, offset_us: float, exposure_us: float | None = None) -> float:
        exposure_us = self.exposure_us if exposure_us is None else exposure_us
        correlation = mean_correlations(self.pairs, np.array([offset_us]), exposure_us).item()
        return -correlation if self.inverted else correlation

    def gain_over(self, offset_us: float, exposure_us: float | None = None) -> float:
        """Return how many times as much of the frames' change another timing leaves unexplained."""
        other = max(self.correlation_at(offset_us, exposure_us), 0)
        return (1 - other**2) / max(1 - self.correlation**2, 1e-6)


def fit_timing(pairs: Sequence[Evidence], near_us: int = 0) -> TimingFit:
    flip = Counter(pair.flip for pair in pairs).most_common(1)[0][0]
    pairs = [pair for pair in pairs if pair.flip == flip]
    interval_us = int(np.median([pair.interval_us for pair in pairs]))
    reach_us = reach_of(interval_us)
    offsets_us = near_us + np.linspace(-reach_us, reach_us, OFFSET_STEPS)
    all_stated = all(min(pair.exposures_us) for pair in pairs)
    exposures_us = np.linspace(0, interval_us, 1 if all_stated else EXPOSURE_STEPS)
    table = np.array([mean_correlations(pairs, offsets_us, each) for each in exposures_us])
    inverted = bool(-table.min() > table.max())
    if inverted:
        table = -table
    row, column = np.unravel_index(table.argmax(), table.shape)
    return TimingFit(
        pairs,
        flip,
        inverted,
        _peak_of(offsets_us, table[row]),
        _peak_of(exposures_us, table[:, column]),
        float(table.max()),
        interval_us,
        float(np.median([pair.speed for pair in pairs])),
        offsets_us,
        table[row],
    )


def _peak_of(places: Array, values: Array) -> int:
    """Refine the best of evenly spaced places by a parabola through its neighbours."""
    best = int(values.argmax())
    if not 0 < best < len(values) - 1:
        return round(places[best])
    left, middle, right = values[best - 1 : best + 2].tolist()
    shift = (left - right) / (2 * (left - 2 * middle + right))
    return round(places[best] + shift * (places[1] - places[0]))
