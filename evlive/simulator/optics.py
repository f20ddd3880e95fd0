"""What lies between a scene and a pixel: the lens, and the pixel's light-sensitive area."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.packets import Array

MIN_SIGMA = 0.25  # in the ground truth's pixels; a smaller spot is a point
HALF_STEP = np.array([-1, 9, 9, -1]) / 16  # cubic interpolation between two pixels


@dataclass(frozen=True)
class Optics:
    """The lens draws a point as a generalised Gaussian. Lengths are in sensor pixels."""

    blur: float = 0.0  # the spot's standard deviation
    power: float = 2.0  # its profile: long-tailed at 1.3, Gaussian at 2, nearly a disc at 3.5
    elongation: float = 1.0  # along `angle`, in radians; it is that much narrower across
    angle: float = 0.0
    aperture: float = 1.0  # the light-sensitive fraction of a pixel's side
    sharpen: float = 0.0  # the fraction of the blur that the ground truth is free of

    def through_lens(self, picture: Array, scale: int) -> Array:
        """`picture` has `scale` pixels to each of the sensor's, here and below."""
        return self._blurred(picture, self.blur * scale)

    def as_ground_truth(self, picture: Array, scale: int) -> Array:
        return self._blurred(picture, self.blur * (1 - self.sharpen) * scale)

    def as_measured(self, picture: Array, scale: int) -> Array:
        """Return what a sensor pixel that is centred on each place would measure."""
        from_centre = np.abs(np.arange(scale) - (scale - 1) / 2)
        box = (scale * self.aperture / 2 - from_centre + 0.5).clip(0, 1)
        if scale % 2 == 0:  # an even box is centred between pixels
            box = np.convolve(box, HALF_STEP)
        taps = (box / box.sum()).astype(np.float32)
        return cv2.sepFilter2D(self.through_lens(picture, scale), -1, taps, taps)

    def _blurred(self, picture: Array, sigma: float) -> Array:
        if sigma < MIN_SIGMA:
            return picture
        reach = math.ceil(3 * sigma)
        y, x = np.indices((2 * reach + 1,) * 2) - reach
        along = x * math.cos(self.angle) + y * math.sin(self.angle)
        across = y * math.cos(self.angle) - x * math.sin(self.angle)
        width = sigma * math.sqrt(2 * math.gamma(2 / self.power) / math.gamma(4 / self.power))
        distance = np.hypot(along / self.elongation, across * self.elongation) / width
        spot = np.exp(-(distance**self.power))
        return cv2.filter2D(picture, -1, (spot / spot.sum()).astype(np.float32))


PERFECT_OPTICS = Optics()
