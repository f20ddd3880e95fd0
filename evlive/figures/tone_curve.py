"""Display levels: a tone curve that makes a dark recording fit to look at."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array

CLIPPED_FRACTIONS = 0.001, 0.997  # of the pixels, below black and below white
MIN_WHITE = 32  # more gain would show only noise
MID_GREY = 0.42  # where a dark picture's median is lifted to
MAX_GAMMA = 2.2


@dataclass(frozen=True)
class ToneCurve:
    """Grey level `black` is shown as 0 and `white` as 255. A gamma above 1 lifts the shadows."""

    black: float = 0
    white: float = 255
    gamma: float = 1

    def __post_init__(self) -> None:
        if not (0 <= self.black < self.white <= 255 and 0.1 <= self.gamma <= 10):
            raise EvliveError("levels need 0 <= black < white <= 255, and a gamma from 0.1 to 10")

    @classmethod
    def fitted(cls, frames: Iterable[Array]) -> "ToneCurve":
        """Fit to measured frames, never to a result, so that every method is shown alike."""
        counts = np.zeros(256)
        for frame in frames:
            counts += np.bincount(frame.ravel(), minlength=256)
        fractions = np.array([CLIPPED_FRACTIONS[0], 0.5, CLIPPED_FRACTIONS[1]])
        darkest, median, brightest = counts.cumsum().searchsorted(fractions * counts.sum()).tolist()
        white = max(brightest, MIN_WHITE)
        black = darkest // 2  # a large black object keeps its shading
        middle = min(max(median - black, 1) / (white - black), MID_GREY)
        return cls(black, white, round(min(math.log(middle, MID_GREY), MAX_GAMMA), 2))

    @cached_property
    def table(self) -> Array:
        """What each of the 256 grey levels is shown as."""
        fraction = np.clip((np.arange(256) - self.black) / (self.white - self.black), 0, 1)
        return np.rint(255 * fraction ** (1 / self.gamma)).astype(np.uint8)

    def applied(self, image: Array) -> Array:
        return cv2.LUT(image, self.table)

    def __str__(self) -> str:
        """As --levels takes them."""
        return f"{self.black:g},{self.white:g},{self.gamma:g}"
