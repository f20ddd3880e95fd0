"""What goes wrong between a sensor and the engine, and is left after the engine's corrections."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from evlive.packets import Array, Frame, pick_events
from trainer.data.chance import sometimes


@dataclass(frozen=True)
class Mishaps:
    frames_kept: float  # a busy viewer drops some
    events_kept: float  # a full link drops some, and another clock all
    offset_us: int
    exposure_stated: float  # over the true one; 0 where it is unknown
    hunting: float  # the relative spread of an automatic exposure's brightness
    ceiling: float  # the grey level at which the chip saturates

    @classmethod
    def random(cls, rng: Generator, rough: bool) -> "Mishaps":
        offset_spread_us = rng.choice([0, 1000, 4000], p=[0.65, 0.3, 0.05]) * rough
        misjudged = np.exp(rng.normal(0, 0.15))
        return cls(
            frames_kept=0.6 if rng.random() < 0.1 else 1.0,
            events_kept=(rng.random() > 0.04) * (1 - sometimes(rng, 0.25 * rough, 0.45)),
            offset_us=round(rng.normal(0, offset_spread_us)),
            exposure_stated=float(rng.choice([1, misjudged, 0], p=[0.92, 0.05, 0.03])),
            hunting=0.06 * (rng.random() < 0.06),
            ceiling=255 - sometimes(rng, 0.15 * rough, 85),
        )

    def stamped(self, frame: Frame, image: Array) -> Frame:
        exposure_us = round(self.exposure_stated * frame.exposure_us)
        return Frame(image, frame.middle_us - exposure_us // 2 + self.offset_us, exposure_us)

    def thinned(self, rng: Generator, events: Array) -> Array:
        return pick_events(events, rng.random(len(events)) < self.events_kept)


NO_MISHAPS = Mishaps(
    frames_kept=1, events_kept=1, offset_us=0, exposure_stated=1, hunting=0, ceiling=255
)
