"""The tone curve that shows the whole range in 8 bits. It is one curve for all pixels."""

import math
from functools import cached_property

import cv2
import numpy as np

from evlive.engine.hdr.inputs import FLOOR
from evlive.engine.sensor.contrast import DARK_LEVEL
from evlive.packets import Array

STEP = 0.005  # of the table, in log intensity
LEVELS = np.arange(-7.5, 6 + STEP, STEP)
LIGHTS = np.maximum(np.exp(LEVELS) - FLOOR, 0)
WHITE_FRACTION = 0.998  # of the pixels lie below white
BEND = 1.8  # the curve's range over that of the highlights, which keeps the midtones bright
SHADOW_FRACTIONS = 0.01, 0.12  # of the picture; over these, filled shadows are lifted fully
# Levels that hold less than this fraction of the picture, for each unit of log intensity, are
# compressed, down to this slope.
SPARSE, SPARSE_SLOPE = 0.05, 0.3
DENSITY_WINDOW = round(0.4 / STEP) | 1, 1
FULL_RANGE = 3.0  # below it, that compression fades out
OPEN_US, CLOSE_US, DENSITY_US = 60_000, 2_000_000, 600_000
SLACK = 0.15  # a smaller change of the scene's range leaves the curve as it is
NEGLIGIBLE = 0.03


class ToneMapper:
    """A mu-law curve from black to the brightest light, made flatter where few pixels lie.

    It starts as the frames' own straight line. It opens quickly and closes slowly, so that it does
    not pulse.
    """

    def __init__(self) -> None:
        self._white = 0.0  # the logarithm of the light that is shown as white
        self._lift = 0.0  # from 0 to 1
        self._occupied = np.zeros(len(LEVELS))
        self._evidence = 0.0

    @property
    def is_neutral(self) -> bool:
        return self._range < NEGLIGIBLE

    @property
    def _range(self) -> float:
        """The logarithm of 1 + mu."""
        whole = self._white - math.log(FLOOR)
        for_highlights = min(BEND * self._white, whole)
        return for_highlights + self._lift * (whole - for_highlights)

    @property
    def _toe(self) -> float:
        """The curve is straight below this light, and logarithmic above."""
        return math.exp(self._white) / math.expm1(self._range)

    def follow(self, level: Array, filled_shadows: float, elapsed_us: int) -> None:
        """`filled_shadows` is the fraction of the picture that is black but for the events."""
        sample = _rows(level[::3, ::3]).ravel()
        fractions = np.bincount(sample, minlength=len(LEVELS)) / len(sample)
        white = max(float(LEVELS[fractions.cumsum().searchsorted(WHITE_FRACTION)]), 0)
        lift = float(np.interp(filled_shadows, SHADOW_FRACTIONS, (0, 1)))
        self._white = _followed(self._white, white, elapsed_us, SLACK)
        self._lift = _followed(self._lift, lift, elapsed_us, SLACK / 3)
        density = cv2.blur(cv2.blur(fractions[None], DENSITY_WINDOW), DENSITY_WINDOW)[0] / STEP
        self._evidence = self._evidence * math.exp(-elapsed_us / DENSITY_US) + 1
        self._occupied += (-np.expm1(-density / SPARSE) - self._occupied) / self._evidence
        vars(self).pop("_curve", None)

    def grey_levels(self, level: Array, black: int = 0) -> Array:
        """The camera's own `black` level is kept, so that the picture does not jump."""
        return np.rint(black + (255 - black) * self._curve).astype(np.uint8).take(_rows(level))

    def slopes(self, level: Array) -> Array:
        """Return how the curve scales the change in log intensity that events stand for."""
        shown = np.log(self._curve + DARK_LEVEL)
        sensed = np.log(np.exp(LEVELS) + max(min(self._toe, DARK_LEVEL) - FLOOR, 0))
        return (np.gradient(shown) / np.gradient(sensed)).take(_rows(level))

    @cached_property
    def _curve(self) -> Array:
        mu_law = np.minimum(np.log1p(LIGHTS / self._toe), self._range)
        compression = (1 - SPARSE_SLOPE) * min(self._range / FULL_RANGE, 1) * (1 - self._occupied)
        curve = np.cumsum(np.diff(mu_law, prepend=0) * (1 - compression))
        return curve / curve[-1]


def _rows(level: Array) -> Array:
    places = (level - np.float32(LEVELS[0] - STEP / 2)) * np.float32(1 / STEP)
    return places.clip(0, len(LEVELS) - 1).astype(np.intp)


def _followed(value: float, target: float, elapsed_us: int, slack: float) -> float:
    gap = target - value
    excess = math.copysign(max(abs(gap) - min(slack, target), 0), gap)
    return value - excess * math.expm1(-elapsed_us / (OPEN_US if gap > 0 else CLOSE_US))
