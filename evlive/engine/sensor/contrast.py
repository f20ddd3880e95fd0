"""The contrast thresholds: the change in log intensity that one event stands for."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from evlive.errors import EvliveError

# Dark current flattens the logarithm in the shadows. It is a fraction of the frame's full scale.
DARK_LEVEL = 0.04
LOG_INTENSITY = np.log(np.arange(256, dtype=np.float32) / 255 + DARK_LEVEL)  # of each grey level
MIN_THRESHOLD, MAX_THRESHOLD = 0.02, 2.0


@dataclass(frozen=True)
class Contrast:
    """Both are positive, in natural-log units."""

    on: float
    off: float

    def __post_init__(self) -> None:
        for each in self.on, self.off:
            if not (isinstance(each, Real) and MIN_THRESHOLD <= each <= MAX_THRESHOLD):
                raise EvliveError(
                    f"a contrast threshold must be from {MIN_THRESHOLD} to {MAX_THRESHOLD:g}, "
                    f"in natural-log units, not {each!r}"
                )

    def __str__(self) -> str:
        return f"{self.on:.2f} ON, {self.off:.2f} OFF"

    @property
    def mean(self) -> float:
        return (self.on + self.off) / 2


USUAL_CONTRAST = Contrast(0.25, 0.25)
