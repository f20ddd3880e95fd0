"""From the numbers that files hold to evlive's: microseconds, g, and degrees a second."""

import re

import numpy as np
from numpy.typing import ArrayLike

from evlive.packets import IMU, Array, Readings, Size

STANDARD_GRAVITY = 9.80665
CHIP_SIZES = (128, 128), (208, 192), (240, 180), (346, 260), (640, 480)


def chip_size(name: str) -> Size | None:
    """Return the size of a DAVIS by a name such as DAVIS346B."""
    number = re.search(r"DAVIS?(\d{3})", name, re.IGNORECASE)
    return next((size for size in CHIP_SIZES if number and size[0] == int(number[1])), None)


def from_nanoseconds(time_ns: int) -> int:
    return (time_ns + 500) // 1000


def imu_readings(
    times_us: ArrayLike, in_g: Array, degrees_a_second: Array, celsius: ArrayLike = 0
) -> Readings:
    """The two arrays have a column for each axis."""
    records = np.zeros(len(in_g), IMU)
    records["timestamp"] = times_us
    with np.errstate(all="ignore"):
        records["temperature"] = celsius
        for column, axis in enumerate("XYZ"):
            records[f"accelerometer{axis}"] = in_g[:, column]
            records[f"gyroscope{axis}"] = degrees_a_second[:, column]
    return Readings(records)


def imu_readings_of_si(times_us: ArrayLike, accelerations: Array, rates: Array) -> Readings:
    with np.errstate(all="ignore"):
        return imu_readings(times_us, accelerations / STANDARD_GRAVITY, np.degrees(rates))
