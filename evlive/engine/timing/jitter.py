"""Frames that are stamped on arrival are each late by another amount, so each is lined up apart."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evlive.engine.sensor.integral import USUAL_LAG_US
from evlive.engine.timing.correlation import STRONG_CORRELATION, FramePair, PairCorrelation, Shift
from evlive.engine.timing.fit import TimingFit, exposures_to_try, gain
from evlive.engine.timing.timing import Timing
from evlive.packets import Array, Frame, Size

STEPS = 41
REACH = 0.4  # of the frame interval, each way
MIN_IRREGULARITY_US = 500  # a camera's own stamps keep their beat far better
MIN_PAIRS = 3
MIN_GAIN = 1.1

EventsBetween = Callable[[int, int], Array]


@dataclass(frozen=True)
class Jitter:
    offset_us: int  # of the events, on average
    reach_us: int  # how far a frame's own offset may be from that
    exposure_us: int  # of the frames that state none


def find_jitter(fit: TimingFit) -> Jitter | None:
    """The stamps must be irregular, and the events must confirm that the frames are not."""
    intervals_us = np.array([pair.interval_us for pair in fit.pairs])
    if len(intervals_us) < MIN_PAIRS or _irregularity(intervals_us) < MIN_IRREGULARITY_US:
        return None
    reach_us = round(REACH * fit.interval_us)
    offsets_us = fit.offset_us + np.linspace(-reach_us, reach_us, STEPS)
    exposures_us = exposures_to_try(fit.pairs, fit.interval_us)
    # By exposure and pair: the correlation, and the two frames' offsets.
    tried = np.array(
        [
            [_best(pair, offsets_us, each, fit.shift, fit.inverted) for pair in fit.pairs]
            for each in exposures_us
        ]
    )
    row = tried[..., 0].mean(axis=1).argmax()
    correlations, first_us, second_us = tried[row].T
    correlation = correlations.mean()
    if correlation < STRONG_CORRELATION or gain(correlation, fit.correlation) < MIN_GAIN:
        return None
    if _irregularity(intervals_us + second_us - first_us) > _irregularity(intervals_us) / 2:
        return None
    return Jitter(round(np.mean([first_us, second_us])), reach_us, round(exposures_us[row]))


def _irregularity(intervals_us: Array) -> float:
    """Leave out the worst interval, which may hold a dropped frame or a failed search."""
    return float(np.sort(np.abs(intervals_us - np.median(intervals_us)))[:-1].mean())


def own_offset_us(
    before: Frame, after: Frame, sensor: Size, timing: Timing, events_between: EventsBetween
) -> int | None:
    """Return how late a frame's events are, or None where they cannot be lined up with it."""
    pair = FramePair(before, after, sensor, timing.delay_us)
    if not pair.shows_change:
        return timing.delay_us
    events = events_between(pair.start_us, pair.end_us)
    correlated = pair.correlated(events, [timing.flip or "none"])
    offsets_us = timing.delay_us + np.linspace(-timing.jitter_us, timing.jitter_us, STEPS)
    correlation, _, offset_us = _best(correlated, offsets_us, 0, timing.shift, timing.inverted)
    return round(offset_us) - USUAL_LAG_US if correlation >= STRONG_CORRELATION else None


def _best(
    pair: PairCorrelation,
    offsets_us: Array,
    exposure_us: float,
    shift: Shift,
    inverted: bool | None,
) -> tuple[float, float, float]:
    table = pair.correlations_apart(offsets_us, exposure_us, shift) * (-1 if inverted else 1)
    first, second = np.unravel_index(table.argmax(), table.shape)
    return table[first, second], offsets_us[first], offsets_us[second]
