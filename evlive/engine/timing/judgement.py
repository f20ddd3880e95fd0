"""Decides which corrections the evidence supports."""

import math
from collections.abc import Sequence
from dataclasses import replace

from evlive.engine.timing.evidence import CONVINCING, Evidence
from evlive.engine.timing.fit import TimingFit, fit_timing
from evlive.engine.timing.timing import Timing

# Events that correlate this well where they are expected need not beat chance at every offset.
PLAUSIBLE = 0.3
USUAL_LAG_US = 1000  # the networks expect it
# Pixels of a sound camera lag this little, in bright light and in dim.
NORMAL_LAG_US = -2500, 5000
HARMLESS_SHARE_OF_EXPOSURE = 0.12
MIN_SHIFT_PIXELS = 0.2
MIN_BLUR_PIXELS = 1.5
# Averaging over this much motion hides the events' coarse steps, and so fits any frame better.
FALSE_BLUR_PIXELS = 1.0
MIN_GAIN = 1.1
STAMP_TOLERANCE = 0.25


def judged(pairs: Sequence[Evidence], known: Timing, current: Timing, unstated: bool) -> Timing:
    """Return `current`, changed only where `known` is silent and the evidence is against it.

    `unstated` says that the frames come without an exposure.
    """
    fit = fit_timing(pairs, known.offset_us or 0)
    found = current if known.stamped_at_start else _stamped_at_middle(current)
    expected_us = (found.offset_us or 0) + USUAL_LAG_US
    if fit.correlation < CONVINCING and fit.correlation_at(expected_us) < PLAUSIBLE:
        brisk_pairs = sum(pair.is_brisk for pair in pairs)
        is_damning = brisk_pairs > max(len(pairs) / 2, 1) and known.offset_us is None
        return replace(current, withheld=True) if is_damning else current
    found = replace(found, inverted=fit.inverted, flip=fit.flip, withheld=False)
    if fit.correlation >= CONVINCING:
        found = _with_exposure(found, fit)
        # Frames without an exposure were fitted as if they were stamped at its middle.
        is_misplaced = known.stamped_at_start and known.exposure_us is None
        half_us = (found.exposure_us or 0) // 2 if is_misplaced else 0
        found = _with_offset(replace(found, offset_us=(found.offset_us or 0) + half_us), fit)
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
    slack_us = HARMLESS_SHARE_OF_EXPOSURE * (own_us or fit.exposure_us)
    if (
        min(NORMAL_LAG_US[0], -slack_us) <= lag_us <= max(NORMAL_LAG_US[1], slack_us)
        or abs(lag_us - USUAL_LAG_US) * fit.speed < MIN_SHIFT_PIXELS
        or fit.gain_over(assumed_us + USUAL_LAG_US) < MIN_GAIN
    ):
        return timing
    return replace(timing, offset_us=_rounded(fit.offset_us - USUAL_LAG_US))


def _rounded(time_us: float) -> int:
    return round(time_us / 100) * 100
