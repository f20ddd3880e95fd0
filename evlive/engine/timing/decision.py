"""Decides which corrections the correlations support."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evlive.engine.sensor.integral import USUAL_LAG_US
from evlive.engine.timing.correlation import STRONG_CORRELATION, PairCorrelation
from evlive.engine.timing.fit import TimingFit, fit_timing
from evlive.engine.timing.jitter import Jitter, find_jitter
from evlive.engine.timing.timing import Timing

# Events that correlate this well where they are expected need not beat chance at every offset.
PLAUSIBLE = 0.3
# Pixels of a working camera lag this little, in bright light and in dim.
NORMAL_LAG_US = -2500, 5000
HARMLESS_FRACTION_OF_EXPOSURE = 0.12
MIN_SHIFT_PIXELS = 0.2
MIN_BLUR_PIXELS = 1.5
# Averaging over this much motion hides the events' coarse steps, and so fits any frame better.
FALSE_BLUR_PIXELS = 1.0
MIN_GAIN = 1.1
MAX_LAG_US = 10_000  # of a slow scene in dim light
MIN_LAG_GAIN = 1.04
MIN_LAG_US = 700  # by which nearly every pair must be late, or early
STAMP_TOLERANCE = 0.25


def decided(
    pairs: Sequence[PairCorrelation], known: Timing, current: Timing, unstated: bool
) -> Timing:
    """Return `current`, changed only where `known` is silent and the pairs speak against it.

    `unstated` says that the frames come without an exposure.
    """
    fit = fit_timing(pairs, known.offset_us or 0, bool(known.inverted), known.flip is None)
    jitter = find_jitter(fit) if known.offset_us is None else None
    found = current if known.stamped_at_start else _stamped_at_middle(current)
    expected_us = (found.offset_us or 0) + USUAL_LAG_US
    is_strong = bool(jitter) or fit.correlation >= STRONG_CORRELATION
    if not is_strong and fit.correlation_at(expected_us) < PLAUSIBLE:
        fast_pairs = sum(pair.is_fast for pair in pairs)
        are_unrelated = fast_pairs > max(len(pairs) / 2, 1) and known.offset_us is None
        return replace(current, withheld=True) if are_unrelated else current
    found = replace(found, inverted=fit.inverted, flip=fit.flip, shift=fit.shift, withheld=False)
    if is_strong:
        found = _with_exposure(found, replace(fit, exposure_us=(jitter or fit).exposure_us))
        # Frames without an exposure were fitted as if they were stamped at its middle.
        is_misplaced = known.stamped_at_start and known.exposure_us is None
        half_us = (found.exposure_us or 0) // 2 if is_misplaced else 0
        found = replace(found, offset_us=(found.offset_us or 0) + half_us)
        found = _with_jitter(found, jitter) if jitter else _with_lag(_with_offset(found, fit), fit)
        found = replace(found, offset_us=(found.offset_us or 0) - half_us)
    found = known.filled_from(found)
    is_open = unstated and known.offset_us is None and not known.stamped_at_start
    return _restamped(found) if is_open else found


def _stamped_at_middle(timing: Timing) -> Timing:
    if not timing.stamped_at_start:
        return timing
    return replace(timing, offset_us=(timing.exposure_us or 0) // 2, stamped_at_start=False)


def _restamped(timing: Timing) -> Timing:
    """Events that seem half an exposure late show that the frames are stamped at their start."""
    half_us = (timing.exposure_us or 0) // 2
    tolerance_us = max(STAMP_TOLERANCE * half_us, NORMAL_LAG_US[1] - USUAL_LAG_US)
    if half_us and timing.offset_us and abs(timing.offset_us - half_us) <= tolerance_us:
        return replace(timing, offset_us=0, stamped_at_start=True)
    return timing


def _with_exposure(timing: Timing, fit: TimingFit) -> Timing:
    if not fit.exposure_us:
        return timing
    blur = math.sqrt(max((fit.exposure_us * fit.speed) ** 2 - FALSE_BLUR_PIXELS**2, 0))
    assumed_us = timing.exposure_us or 0
    if abs(blur - assumed_us * fit.speed) < MIN_BLUR_PIXELS:
        return timing
    if fit.gain_over(fit.offset_us, assumed_us) < MIN_GAIN:
        return timing
    return replace(timing, exposure_us=_rounded(blur / fit.speed), exposure_is_measured=True)


def _with_offset(timing: Timing, fit: TimingFit) -> Timing:
    assumed_us = timing.offset_us or 0
    lag_us = fit.offset_us - assumed_us
    own_us = max(pair.exposures_us[0] for pair in fit.pairs)
    slack_us = HARMLESS_FRACTION_OF_EXPOSURE * (own_us or fit.exposure_us)
    if (
        min(NORMAL_LAG_US[0], -slack_us) <= lag_us <= max(NORMAL_LAG_US[1], slack_us)
        or abs(lag_us - USUAL_LAG_US) * fit.speed < MIN_SHIFT_PIXELS
        or fit.gain_over(assumed_us + USUAL_LAG_US) < MIN_GAIN
    ):
        return timing
    return replace(timing, offset_us=_rounded(fit.offset_us - USUAL_LAG_US), lag_us=0)


def _with_jitter(timing: Timing, jitter: Jitter) -> Timing:
    offset_us = _rounded(jitter.offset_us - USUAL_LAG_US)
    return replace(timing, offset_us=offset_us, lag_us=0, jitter_us=jitter.reach_us)


def _with_lag(timing: Timing, fit: TimingFit) -> Timing:
    """What is too small to call an offset is the pixels' own lag, if the pairs agree on it."""
    expected_us = timing.delay_us + USUAL_LAG_US
    lag_us = fit.offset_us - (timing.offset_us or 0)
    if not NORMAL_LAG_US[0] <= lag_us <= MAX_LAG_US or fit.gain_over(expected_us) < MIN_LAG_GAIN:
        return timing
    errors_us = np.sign(fit.offset_us - expected_us) * (fit.offsets_of_pairs() - expected_us)
    if len(errors_us) < 2 or np.percentile(errors_us, 20) < MIN_LAG_US:
        return timing
    return replace(timing, lag_us=_rounded(lag_us - USUAL_LAG_US))


def _rounded(time_us: float) -> int:
    return round(time_us / 100) * 100
