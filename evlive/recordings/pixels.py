"""From stored pixels to 8-bit grey or colour: their range, and raw Bayer mosaics."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.packets import Array, Frame

NO_BAYER = "none"
# The colours of the sensor's top left four pixels, by rows.
_CONVERSIONS = {
    "rggb": cv2.COLOR_BayerRGGB2BGR_EA,
    "grbg": cv2.COLOR_BayerGRBG2BGR_EA,
    "gbrg": cv2.COLOR_BayerGBRG2BGR_EA,
    "bggr": cv2.COLOR_BayerBGGR2BGR_EA,
}
DEPTHS = 10, 12, 16  # those that a file is detected to have
OUTLIER_PIXELS = 0.001  # the fraction of a frame that may be anything
OUTLIER_FRAMES = 0.02  # and the fraction of a file's frames
MIN_MOSAIC_SIDE = 32
MIN_MOSAIC_CONTRAST = 0.03  # between the four pixels of a cell, as a fraction of the brightness
OVERSHOOT = 1.25  # filtering takes floats a little beyond their range

Levels = tuple[float, float]  # black, white


@dataclass(frozen=True)
class Pixels:
    bits: int = 16  # of frames that are stored in 16
    bayer: str = NO_BAYER
    levels: Levels | None = None  # of floats that are not counts, where `bits` does not apply

    def image_of(self, frame: Frame) -> Array:
        image = np.ascontiguousarray(frame.image)
        if self.levels and image.dtype.kind == "f":
            black, white = self.levels
            clipped = np.nan_to_num(image.astype(np.float32).clip(black, white))
            image = np.rint((clipped - black) * (255 / (white - black))).astype(np.uint8)
        elif image.dtype != np.uint8:
            image = np.minimum(_counts(image) >> (self.bits - 8), 255).astype(np.uint8)
        if image.ndim == 2 and self.bayer != NO_BAYER and min(image.shape) > 2:
            cell = np.roll(np.reshape(list(self.bayer), (2, 2)), frame.position[::-1], (0, 1))
            image = cv2.cvtColor(image, _CONVERSIONS["".join(cell.ravel())])
        return image


def _counts(image: Array) -> Array:
    if image.dtype == np.uint16:
        return image
    return np.rint(np.nan_to_num(image.astype(float).clip(0, 65535))).astype(np.uint16)


def detect_range(images: Iterable[Array]) -> tuple[int, Levels | None]:
    """Return the `bits` and `levels` that hold all the images, but for a few outlier pixels."""
    lows, highs, lit, scaled_up = [], [], 0, 0
    kinds = set()
    for image in images:
        kinds.add("u2" if image.dtype.str[1:] == "u2" else image.dtype.kind)
        values = np.nan_to_num(image).ravel()
        outliers = min(max(int(OUTLIER_PIXELS * values.size), 4), values.size // 16)
        ends = np.partition(values, [outliers, -1 - outliers])
        lows.append(float(ends[outliers]))
        highs.append(float(ends[-1 - outliers]))
        # Fewer bits that were moved or stretched to the top of the 16 leave a trace at the bottom.
        values = _counts(values)
        traced = ((values & 63) == 0) | ((values & 255) == (values >> 8))
        lit += int(np.count_nonzero(values))
        scaled_up += int(np.count_nonzero(traced & (values > 0)))
    skipped = int(OUTLIER_FRAMES * len(highs))
    low, high = sorted(lows)[skipped], sorted(highs)[-1 - skipped]
    if "f" in kinds and high <= 2:
        return 8, (-1 if low < 1 - OVERSHOOT else 0, 1)
    # A camera's counts come as uint16. Any other type is what some arithmetic left behind.
    if "u2" not in kinds and high <= 255 * (OVERSHOOT if "f" in kinds else 1):
        return 8, None
    if scaled_up >= 0.9 * lit:
        return 16, None
    return next((bits for bits in DEPTHS if high < 1 << bits), 16), None


def detect_bayer(frames: Sequence[Frame]) -> str:
    """Tell raw colour from grey by its grid, whose two greens agree while red and blue do not.

    Nothing in a picture tells red from blue, so they are taken to lie as on a colour DAVIS.
    """
    votes = [_bayer_of(frame) for frame in frames]
    commonest = max(votes, key=votes.count, default=NO_BAYER)
    return commonest if 2 * votes.count(commonest) > len(votes) else NO_BAYER


def _bayer_of(frame: Frame) -> str:
    if frame.image.ndim != 2 or min(frame.size) < MIN_MOSAIC_SIDE:
        return NO_BAYER
    image = frame.image[frame.position[1] % 2 :, frame.position[0] % 2 :].astype(np.float32)
    # This filter passes only what alternates from pixel to pixel, and a scene's part of that
    # cancels over a patch while a colour filter's adds up.
    grid = image - cv2.GaussianBlur(image, (3, 3), 0)
    height, width = (side // 16 for side in image.shape)
    patches = grid[: 16 * height, : 16 * width].reshape(height, 8, 2, width, 8, 2).mean((1, 4))
    (a, b), (c, d) = patches.transpose(1, 3, 0, 2)
    falling, rising = float(np.abs(a - d).mean()), float(np.abs(b - c).mean())
    # Odd columns or rows that differ, as on some grey sensors, change both diagonals alike.
    tint = max(falling, rising) - 2 * min(falling, rising)
    chequer = float(np.abs(a + d - b - c).mean()) / 2 - falling - rising
    if max(tint, chequer) <= MIN_MOSAIC_CONTRAST * image.mean():
        return NO_BAYER
    return "gbrg" if rising > 1.5 * falling else "rggb"
