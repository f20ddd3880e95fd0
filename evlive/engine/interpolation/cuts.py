"""Tells a scene cut from fast motion."""

import cv2
import numpy as np

from evlive.packets import Array

# Aligned by their flow, two frames of one scene differ by at most this fraction of their detail.
MAX_UNLIKENESS = 0.36
NOISE = 1 / 255  # blank frames differ by this alone, which is much of a dark level
MIN_AGREEMENT = 0.5
# At a cut that the sensor saw, a tenth of the time holds more than this fraction of the events.
BURST_FRACTION = 0.3


def unlikeness(early: Array, late: Array, flow: Array) -> float:
    """Compare two levels along a flow. A change of exposure does not count."""
    method = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    matched = cv2.remap(late, flow, None, method, borderMode=cv2.BORDER_REPLICATE)
    first, second = (cv2.blur(each, (3, 3)) - cv2.blur(each, (15, 15)) for each in (early, matched))
    detail = np.abs(first).mean() + np.abs(second).mean()
    return float(np.abs(first - second).mean() / (detail + NOISE * np.exp(-early).mean()))


def is_sudden(times_us: Array, start_us: int, end_us: int) -> bool:
    counts = times_us.searchsorted(np.linspace(start_us, end_us, 41).astype(np.int64))
    return bool((counts[4:] - counts[:-4]).max() > BURST_FRACTION * len(times_us))
