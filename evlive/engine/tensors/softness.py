"""Measures the lens's blur in the frames, and chooses from it how much to sharpen."""

import cv2
import numpy as np

from evlive.packets import Array

# The share of an edge's rise over three pixels that falls within one, and the sharpening it gets.
ABRUPTNESS = 0.55, 0.65
SHARPEN = 1.0, 0.0
SHARP_LENS = ABRUPTNESS[-1]
PRIOR_WEIGHT = 0.02
MEMORY = 0.7
MEASURED_EVERY = 4  # frames
MAX_SMEAR = 0.7  # pixels; a frame that moved more shows the motion's blur, not the lens's
MIN_RISE = 6 / 255  # fainter edges are mostly noise


class SoftnessMeter:
    """It takes the lens for sharp until frames with edges, and little motion, say otherwise."""

    def __init__(self) -> None:
        self._sum = 0.0
        self._weight = 0.0
        self._frames = 0

    def update(self, frame: Array, exposure: Array | None) -> float:
        """Take a plane of the frame's tensor, and the exposure's; return a value for `sharpen`."""
        if not self._frames % MEASURED_EVERY and min(frame.shape) > 3:
            abruptness, weight = _measure(frame, exposure)
            self._sum = MEMORY * self._sum + weight * abruptness
            self._weight = MEMORY * self._weight + weight
        self._frames += 1
        mean = (self._sum + PRIOR_WEIGHT * SHARP_LENS) / (self._weight + PRIOR_WEIGHT)
        return float(np.interp(mean, ABRUPTNESS, SHARPEN))


def _measure(frame: Array, exposure: Array | None) -> tuple[float, float]:
    """Return how abrupt the edges are along the sharper axis, and how far to trust that."""
    change = None if exposure is None else exposure.sum(axis=0)
    across = _along_rows(frame, change)
    down = _along_rows(cv2.transpose(frame), None if change is None else cv2.transpose(change))
    return max(across, down, key=lambda each: each[0] * min(10 * each[1], 1))


def _along_rows(frame: Array, change: Array | None) -> tuple[float, float]:
    # Fourth powers leave the verdict to the strongest edges.
    near = cv2.pow(cv2.subtract(frame[:, 2:-1], frame[:, 1:-2]), 2)
    far = cv2.pow(cv2.subtract(frame[:, 3:], frame[:, :-3]), 2)
    near_power, far_power = (cv2.norm(each, cv2.NORM_L2SQR) + 1e-12 for each in (near, far))
    weight = far_power / (far_power + far.size * MIN_RISE**4)
    if change is not None:
        # What an edge's pixels changed by during the exposure, over its slope, is how far it went.
        moved = cv2.mean(far * cv2.pow(change[:, 1:-2], 2))[0] * far.size / far_power
        weight *= np.exp(-9 * moved / MAX_SMEAR**2)
    return (near_power / far_power) ** 0.25, weight
