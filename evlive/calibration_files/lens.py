"""A camera's intrinsics and distortion."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.polynomial import polyval

from evlive.packets import Array, Size

Distortion = Literal["radial-tangential", "equidistant"]
RADIAL_TANGENTIAL: Distortion = "radial-tangential"
EQUIDISTANT: Distortion = "equidistant"
MAX_SIDE = 32767
PROFILE_STEPS = 512
# A rational fit often has a pole right beside a zero. That thin ring is no fold.
POLE_STEPS = 15
OFF_THE_IMAGE = -100


@dataclass(frozen=True)
class Lens:
    """Pixel centres are at whole coordinates. Coefficients are in OpenCV's order."""

    name: str
    size: Size
    focal: tuple[float, float]
    centre: tuple[float, float]
    model: Distortion
    coefficients: tuple[float, ...]
    topic: str = field(default="/cam0/image_raw", compare=False)  # of its images in a ROS bag
    # Kalibr's T_cam_imu row by row, and its time shift: t_imu = t_cam + shift.
    camera_from_imu: tuple[float, ...] | None = field(default=None, compare=False)
    imu_shift_seconds: float = field(default=0.0, compare=False)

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
    def imu_shift_us(self) -> int:
        return round(1e6 * self.imu_shift_seconds)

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
        module = cv2.fisheye if self.model == EQUIDISTANT else cv2
        across, down = module.initUndistortRectifyMap(
            self.matrix,
            np.array(self.coefficients),
            np.eye(3),
            self.matrix,
            self.size,
            cv2.CV_32FC1,
        )
        across[self.folded_pixels()] = OFF_THE_IMAGE
        return across, down

    def folded_pixels(self) -> Array:
        """Mark where a rectified image would show again what it shows nearer its centre.

        A fit holds only as far out as the board was seen. Beyond, its polynomial may turn round.
        """
        x, y = (
            (np.arange(side, dtype=np.float32) - centre) / focal
            for side, centre, focal in zip(self.size, self.centre, self.focal, strict=True)
        )
        radii = np.hypot(x, y[:, None])
        step = float(radii.max()) / PROFILE_STEPS or 1.0
        reach = self._distorted(step * (np.arange(PROFILE_STEPS + POLE_STEPS) - POLE_STEPS // 2))
        reach = np.median(sliding_window_view(reach, POLE_STEPS), axis=1)
        folded = np.append(False, reach[1:] <= np.maximum.accumulate(reach[:-1]))
        return folded[(radii / step).astype(np.intp)]

    def _distorted(self, radii: Array) -> Array:
        if self.model == EQUIDISTANT:
            angles = np.arctan(radii)
            return angles * polyval(angles**2, (1, *self.coefficients))
        k1, k2, _, _, k3, *divisor = (*self.coefficients, 0.0)[:8]
        with np.errstate(divide="ignore", invalid="ignore"):
            return radii * polyval(radii**2, (1, k1, k2, k3)) / polyval(radii**2, (1, *divisor))
