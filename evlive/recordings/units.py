"""From the numbers that files hold to evlive's: microseconds, g, and degrees a second."""

import re

import cv2
import numpy as np
from numpy.typing import ArrayLike

from evlive.packets import IMU, Array, Readings, Size
from evlive.recordings.damage import DamageError, checked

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


def as_image(pixels: Array, rgb: bool = False) -> Array:
    """Return (H, W) or BGR (H, W, 3) with 8 or 16 bits, from one, three or four channels."""
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise DamageError(f"an array of the shape {pixels.shape} is no image")
    if pixels.dtype.kind not in "uif":
        raise DamageError("its pixels are not numbers")
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels)
        pixels = np.rint(np.clip(pixels * (255 if pixels.max() <= 1 else 1), 0, 255)).astype("u1")
    elif pixels.dtype != np.uint8:
        pixels = pixels.clip(0).astype(np.uint16)
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    return pixels[..., 2::-1] if rgb else pixels[..., :3]


def decoded_image(data: bytes | Array) -> Array:
    """Decode a PNG, a JPEG or the like."""
    with checked(cv2.error):
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise DamageError("its image does not decode")
    return as_image(image)
