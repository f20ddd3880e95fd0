"""A camera's intrinsics and distortion."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from evlive.packets import Array, Size

Distortion = Literal["radial-tangential", "equidistant"]
RADIAL_TANGENTIAL: Distortion = "radial-tangential"
EQUIDISTANT: Distortion = "equidistant"
MAX_SIDE = 32767


@dataclass(frozen=True)
class Lens:
    """Pixel centres are at whole coordinates. Coefficients are in OpenCV's order."""

    name: str
    size: Size
    focal: tuple[float, float]
    centre: tuple[float, float]
    model: Distortion
    coefficients: tuple[float, ...]

    def __post_init__(self) -> None:
        counts = (4,) if self.model == EQUIDISTANT else (4, 5, 8)
        if len(self.coefficients) not in counts:
            wanted = " or ".join(map(str, counts))
            raise ValueError(
                f"{self.model} distortion has {wanted} coefficients, not {len(self.coefficients)}"
            )
        if not all(map(math.isfinite, (*self.focal, *self.centre, *self.coefficients))):
            raise ValueError("it holds a number that is not finite")
        if min(self.focal) <= 0:
            raise ValueError("the focal lengths must be positive")
        if not all(0 < side <= MAX_SIDE for side in self.size):
            raise ValueError(f"the resolution must be between 1 and {MAX_SIDE} a side")

    @property
    def matrix(self) -> Array:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)

    def scaled(self, scale: float) -> "Lens":
        (fx, fy), (cx, cy) = self.focal, self.centre
        width, height = (scale * side for side in self.size)
        if not math.isclose(width, round(width)) or not math.isclose(height, round(height)):
            raise ValueError(
                f"a scale of {scale:g} gives {width:g}x{height:g} pixels, which is not whole"
            )
        centre = scale * (cx + 0.5) - 0.5, scale * (cy + 0.5) - 0.5
        return replace(
            self, size=(round(width), round(height)), focal=(scale * fx, scale * fy), centre=centre
        )

    def cropped(self, position: tuple[int, int], size: Size) -> "Lens":
        return replace(
            self, size=size, centre=(self.centre[0] - position[0], self.centre[1] - position[1])
        )

    def undistorted(self) -> "Lens":
        """The pinhole camera that rectified images are seen through. It keeps the matrix."""
        return replace(self, model=RADIAL_TANGENTIAL, coefficients=(0.0,) * 4)

    def rectifying_maps(self) -> tuple[Array, Array]:
        make = (
            cv2.fisheye.initUndistortRectifyMap
            if self.model == EQUIDISTANT
            else cv2.initUndistortRectifyMap
        )
        return make(
            self.matrix,
            np.array(self.coefficients),
            np.eye(3),
            self.matrix,
            self.size,
            cv2.CV_32FC1,
        )
