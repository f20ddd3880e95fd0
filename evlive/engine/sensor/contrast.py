"""The contrast thresholds: the change in log intensity that one event stands for."""

from dataclasses import dataclass

import numpy as np

# Dark current flattens the logarithm in the shadows. It is a fraction of the frame's full scale.
DARK_LEVEL = 0.04
LOG_INTENSITY = np.log(np.arange(256, dtype=np.float32) / 255 + DARK_LEVEL)  # of each grey level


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
