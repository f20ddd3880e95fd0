"""The contrast thresholds: the change in log intensity that one event stands for."""

from dataclasses import dataclass

import numpy as np

from evlive.packets import Array

# Dark current flattens the logarithm in the shadows. It is a fraction of the frame's full scale.
DARK_LEVEL = 0.04
LOG_INTENSITY = np.log(np.arange(256, dtype=np.float32) / 255 + DARK_LEVEL)  # of each grey level
# Chips saturate anywhere from this grey level up, and unevenly by about this many.
LOWEST_SATURATION, SATURATION_SPREAD = 160, 20
NEARLY_WHITE = 225  # a frame whose brightest level is above this has most likely saturated


def brightest_level(image: Array) -> int:
    """Of a frame, but for its warm pixels and glints."""
    return int(np.percentile(image[::4, ::4], 99.5))


def may_be_saturated(image: Array) -> Array:
    """Mark the brightest pixels of a bright frame. Events may fire there while it stays flat."""
    top = brightest_level(image)
    return image > (top - SATURATION_SPREAD if top >= LOWEST_SATURATION else 255)


@dataclass(frozen=True)
class Contrast:
    """Both are positive, in natural-log units."""

    on: float
    off: float

    def __str__(self) -> str:
        return f"{self.on:.2f} ON, {self.off:.2f} OFF"

    @property
    def mean(self) -> float:
        return (self.on + self.off) / 2


USUAL_CONTRAST = Contrast(0.25, 0.25)
