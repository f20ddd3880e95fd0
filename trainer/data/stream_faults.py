"""What goes wrong between a sensor and the engine, and is left after the engine's corrections."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast
from evlive.engine.sensor.integral import USUAL_LAG_US
from evlive.engine.timing.timing import AS_GIVEN, Timing
from evlive.packets import Array, Frame, pick_events
from evlive.simulator.sensor import SensorProfile
from trainer.data.chance import sometimes

UNFITTED_FRACTION = 0.07  # a stream's first frames come before any fit
FOUND_LAG_FRACTION = 0.7


@dataclass(frozen=True)
class StreamFaults:
    frames_kept: float  # a busy viewer drops some
    events_kept: float  # a full link drops some, and another clock all
    offset_us: int
    jitter_us: float  # the spread of each stamp's own error
    exposure_stated: float  # over the true one; 0 where it is unknown
    hunting: float  # the relative spread of an automatic exposure's brightness
    ceiling: float  # the grey level at which the chip saturates

    @classmethod
    def random(cls, rng: Generator, rough: bool) -> "StreamFaults":
        offset_spread_us = rng.choice([0, 1000, 4000], p=[0.65, 0.3, 0.05]) * rough
        misjudged = np.exp(rng.normal(0, 0.15))
        return cls(
            frames_kept=0.6 if rng.random() < 0.1 else 1.0,
            events_kept=(rng.random() > 0.04) * (1 - sometimes(rng, 0.25 * rough, 0.45)),
            offset_us=round(rng.normal(0, offset_spread_us)),
            jitter_us=sometimes(rng, 0.08, 3000),
            exposure_stated=float(rng.choice([1, misjudged, 0], p=[0.92, 0.05, 0.03])),
            hunting=0.06 * (rng.random() < 0.06),
            ceiling=255 - sometimes(rng, 0.15 * rough, 85),
        )

    def stamped(self, rng: Generator, frame: Frame, image: Array) -> Frame:
        exposure_us = round(self.exposure_stated * frame.exposure_us)
        middle_us = frame.middle_us + self.offset_us + round(rng.normal(0, self.jitter_us))
        return Frame(image, middle_us - exposure_us // 2, exposure_us)

    def as_fitted(self, rng: Generator, profile: SensorProfile, brightness: float) -> Timing:
        """Return the thresholds and the lag as the engine might measure them, errors included."""
        thresholds = np.array([profile.on_threshold, profile.off_threshold])
        thresholds *= np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.025, 2))
        contrast = Contrast(*(thresholds / max(self.events_kept, 0.5)).tolist())
        lag_us = profile.lag_us + profile.dark_lag_us * 0.1 / (brightness + profile.dark_level)
        excess_us = round(lag_us * rng.uniform(0.6, 1.2)) - USUAL_LAG_US
        is_lag_found = excess_us > USUAL_LAG_US and rng.random() < FOUND_LAG_FRACTION
        return replace(
            AS_GIVEN,
            offset_us=excess_us if is_lag_found else 0,
            contrast=USUAL_CONTRAST if rng.random() < UNFITTED_FRACTION else contrast,
        )

    def thinned(self, rng: Generator, events: Array) -> Array:
        return pick_events(events, rng.random(len(events)) < self.events_kept)


NO_FAULTS = StreamFaults(
    frames_kept=1,
    events_kept=1,
    offset_us=0,
    jitter_us=0,
    exposure_stated=1,
    hunting=0,
    ceiling=255,
)
