"""What counts as a scene cut. No other module decides that.

A recurrent network asks whether the flow `loses_track`, since its memory is then useless even if
the cause was only fast motion. Interpolation asks for more proof, because events can bridge fast
motion: the frames must be `unrelated`, and the events must not `bridge` them.
"""

import cv2
import numpy as np

from evlive.packets import Array

MIN_MISMATCH = 6.0  # grey levels
MISMATCH_FRACTION_OF_CONTRAST = 0.45
# Aligned by their flow, two frames of one scene differ by at most this fraction of their detail.
MAX_DIFFERENCE = 0.36
NOISE = 1 / 255  # blank frames differ by this alone, which is much in the log of a dark one
MIN_CORRELATION = 0.5
# At a cut that the sensor saw, a tenth of the time holds more than this fraction of the events.
BURST_FRACTION = 0.3


def loses_track(mismatch: float, frame: Array) -> bool:
    """`mismatch` is the mean error, in grey levels, of the previous frame warped onto this one."""
    contrast = cv2.meanStdDev(frame)[1].item()
    return bool(mismatch > max(MIN_MISMATCH, MISMATCH_FRACTION_OF_CONTRAST * contrast))


def unrelated(early: Array, late: Array, flow: Array) -> bool:
    """Compare two frames' log intensities along a flow. A change of exposure does not count."""
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    matched = cv2.remap(late, flow, None, flags, borderMode=cv2.BORDER_REPLICATE)
    first, second = (cv2.blur(each, (3, 3)) - cv2.blur(each, (15, 15)) for each in (early, matched))
    detail = np.abs(first).mean() + np.abs(second).mean()
    difference = np.abs(first - second).mean() / (detail + NOISE * np.exp(-early).mean())
    return bool(difference >= MAX_DIFFERENCE)


def bridge(times_us: Array, start_us: int, end_us: int, correlation: float) -> bool:
    """Whether events lead from one frame to the next: they explain the change, and are no burst."""
    counts = times_us.searchsorted(np.linspace(start_us, end_us, 41).astype(np.int64))
    is_burst = (counts[4:] - counts[:-4]).max() > BURST_FRACTION * len(times_us)
    return correlation >= MIN_CORRELATION and not is_burst
