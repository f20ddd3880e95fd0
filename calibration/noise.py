"""Hot pixels, background events and frame noise."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from calibration.take import SensorTake
from evlive.errors import EvliveError
from evlive.packets import Array

MIN_SECONDS = 0.4
MIN_HOT_HZ = 5
MIN_STILL_SAMPLES = 20_000
STILL_LEVELS = 2.0  # a smoothed difference between frames that counts as no change


def require_length(take: SensorTake) -> None:
    if take.span_us < MIN_SECONDS * 1e6 or len(take.images) < 3:
        raise EvliveError(
            f"the recording is too short ({take.span_us / 1e6:.2f} s); record some seconds"
        )


def find_hot_pixels(take: SensorTake) -> Array:
    """Return a mask. A scene fires a pixel's neighbours too, and both polarities about alike."""
    require_length(take)
    if not len(take.pixels):
        raise EvliveError("the recording has no events")
    shape, floor = take.images.shape[1:], MIN_HOT_HZ * take.span_us / 1e6
    hot = np.zeros(shape, bool)
    total, on = (
        np.bincount(take.pixels[part], minlength=hot.size).reshape(shape)
        for part in (slice(None), take.rising)
    )
    for counts, ratio in (total, 2.0), (on, 2.2), (total - on, 2.2):
        around = sliding_window_view(np.pad(counts, 2, "reflect"), (5, 5)).reshape(*shape, -1)
        usual = np.sort(around, axis=2)[..., -4]  # so that two more hot pixels may lie near
        hot |= counts > ratio * usual + 4 * np.sqrt(usual + 1) + floor
    return hot


def measure_noise(take: SensorTake, hot: Array) -> tuple[float, float]:
    """Return background events a second and pixel, and noise in grey levels, of still parts."""
    require_length(take)
    edges = take.times_us.searchsorted(take.starts_us)
    samples, events, pixel_seconds, squares = 0, 0, 0.0, 0.0
    for index, (before, after) in enumerate(pairwise(take.images)):
        difference = after.astype(np.float32) - before
        changing = np.abs(cv2.GaussianBlur(difference, (0, 0), 1.5)) > STILL_LEVELS
        clipped = (after == 0) | (after == 255)
        still = (
            cv2.dilate((changing | clipped).astype(np.uint8), np.ones((11, 11), np.uint8)) == 0
        ) & ~hot
        samples += int(still.sum())
        squares += float(np.square(difference[still]).sum())
        events += int(still.ravel()[take.pixels[edges[index] : edges[index + 1]]].sum())
        pixel_seconds += still.sum() * (take.starts_us[index + 1] - take.starts_us[index]) / 1e6
    if samples < MIN_STILL_SAMPLES or not pixel_seconds:
        raise EvliveError("nothing in the picture stands still; hold the camera still for a second")
    return float(events / pixel_seconds), float(np.sqrt(squares / samples / 2))
