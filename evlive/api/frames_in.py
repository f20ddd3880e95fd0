"""Frames as callers hold them, turned into the engine's or refused with the cause."""

import math
from dataclasses import replace
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from evlive.api.events_in import check_not_nanoseconds
from evlive.config import MAX_EXPOSURE_MS
from evlive.engine.timing.timing import TimedFrame
from evlive.errors import EvliveError
from evlive.packets import Array, Frame, Size
from evlive.recordings.pixels import NO_BAYER, Pixels

MIN_INTERVAL_US = 500  # no DAVIS is this fast, while one in milliseconds seems to be


class FrameIntake:
    """Copies each image, since callers reuse their buffers while a frame waits for events."""

    def __init__(self, sensor: Size, bits: int | None, bayer: str | None) -> None:
        self._sensor = sensor
        self._bits = bits
        self._pixels = Pixels(bits or 16, bayer or NO_BAYER)
        self._previous_time: float | None = None

    def of_dv(self, frame: Any) -> Frame:
        position = frame.positionX, frame.positionY
        return self.of(Frame(frame.image, frame.timestamp, frame.exposure, position), True)

    def of(self, frame: Frame, may_be_cropped: bool = False) -> Frame:
        start_us = _microseconds("timestamp_us", frame.timestamp_us)
        exposure_us = _microseconds("exposure_us", frame.exposure_us)
        checked = replace(
            frame,
            image=self._image(frame.image),
            timestamp_us=round(start_us),
            exposure_us=round(exposure_us),
        )
        self._check_size(checked, may_be_cropped or isinstance(frame, TimedFrame))
        self._check_times(start_us, exposure_us)
        return replace(checked, image=self._pixels.image_of(checked))

    def _image(self, given: object) -> Array:
        image = np.array(given)
        if image.ndim == 3 and image.shape[2] in (1, 4):
            image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
        if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
            raise EvliveError(
                f"a frame's image must be grey (H, W) or BGR (H, W, 3), not of shape {image.shape}"
            )
        if image.dtype.kind == "u" and image.itemsize == 2 and self._bits is None:
            raise EvliveError("a uint16 image may hold 10, 12 or 16 bits; say which with bits=")
        if image.dtype.kind != "u" or image.itemsize > 2:
            raise EvliveError(
                f"a frame's image must be uint8, from 0 to 255, not {image.dtype}; "
                "scale it to that range and convert it"
            )
        return image

    def _check_size(self, frame: Frame, may_be_cropped: bool) -> None:
        fits = frame.fits_on(self._sensor)
        is_crop = fits and (may_be_cropped or any(frame.position))
        if not (is_crop or (fits and frame.size == self._sensor)):
            sizes = "{}x{}, but the sensor is {}x{}".format(*frame.size, *self._sensor)
            raise EvliveError(f"a frame is {sizes}; Upscaler takes (width, height)")

    def _check_times(self, start_us: float, exposure_us: float) -> None:
        check_not_nanoseconds(start_us)
        if not (exposure_us == 0 or 1 <= exposure_us <= MAX_EXPOSURE_MS * 1000):
            raise EvliveError(
                f"exposure_us must be microseconds, or 0 if it is not known, not {exposure_us:g}"
            )
        step = None if self._previous_time is None else start_us - self._previous_time
        if step and 0 < step < MIN_INTERVAL_US:
            raise EvliveError(
                f"two frames are only {step:.3g} apart, as in seconds or milliseconds; "
                "timestamp_us must be microseconds"
            )
        self._previous_time = start_us


def _microseconds(name: str, time: Any) -> float:
    if isinstance(time, timedelta | np.timedelta64):
        return int(np.timedelta64(time) / np.timedelta64(1, "us"))
    if not isinstance(time, Real) or not math.isfinite(time):
        raise EvliveError(f"a frame's {name} must be a number of microseconds, not {time!r:.40}")
    return int(time) if isinstance(time, int | np.integer) else float(time)
