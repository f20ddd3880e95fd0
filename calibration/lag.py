"""The events' lag behind the frames: the engine's own measurement, on more pairs of frames."""

from dataclasses import dataclass, replace

from evlive.calibration_files.sensor import MAX_OFFSET_US
from evlive.engine.timing.correlation import STRONG_CORRELATION
from evlive.engine.timing.fit import TimingFit, fit_timing
from evlive.engine.timing.learner import TimingLearner
from evlive.engine.timing.timing import Timing
from evlive.errors import EvliveError

MIN_PAIRS = 4
MAX_DISAGREEMENT_US = 600  # between two halves of the pairs; more shows motion too slow to time


@dataclass(frozen=True)
class Lag:
    timing: Timing  # with the whole lag taken out, where it could be measured
    fit: TimingFit | None
    is_precise: bool = False

    def sensor_offset_us(self, has_exposures: bool) -> int:
        """Raise with the reason, if the offset that was found cannot be called the sensor's."""
        if not (self.fit and self.is_precise):
            raise EvliveError("the motion is too slow to time; move the camera briskly")
        if self.timing.exposure_is_measured or self.timing.stamped_at_start or not has_exposures:
            raise EvliveError("the frames state no exposure, so their stamps cannot be relied on")
        if abs(self.fit.offset_us) > MAX_OFFSET_US:
            raise EvliveError(
                f"the events are {self.timing.lateness}, which is the file's doing and not the "
                "sensor's; evlive corrects that whenever it opens the file"
            )
        return self.fit.offset_us


def measure_lag(learner: TimingLearner, known: Timing) -> Lag:
    timing = learner.timing
    if not learner.pairs:
        return Lag(timing, None)
    near_us = known.offset_us or 0
    fit = fit_timing(learner.pairs, near_us)
    if fit.correlation < STRONG_CORRELATION or len(fit.pairs) < MIN_PAIRS:
        return Lag(timing, fit)
    first, second = (fit_timing(fit.pairs[half::2], near_us).offset_us for half in (0, 1))
    stamp_us = (timing.exposure_us or 0) // 2 if timing.stamped_at_start else 0
    timing = replace(timing, offset_us=fit.offset_us - stamp_us)
    return Lag(timing, fit, abs(first - second) <= MAX_DISAGREEMENT_US)
