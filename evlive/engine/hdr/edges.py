"""Gives a filled-in log intensity back the edges that its making has worn down."""

import cv2
import numpy as np

from evlive.packets import Array

SHARPENING, MAX_DETAIL = 1.2, 0.25
STRONG_VARIANCE = 0.03  # that of an edge of one or two events
JENSEN_GAP, MAX_GAP = 2.0, 0.2  # the first is a multiple of the local variance
NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


def edge_correction(level: Array) -> Array:
    mean, square = (cv2.GaussianBlur(each, (3, 3), 0) for each in (level, level * level))
    variance = np.abs(square - mean * mean)
    # Each warp softens edges. Faint ones rest on too few events to be sharpened.
    detail = (level - mean).clip(-MAX_DETAIL, MAX_DETAIL)
    detail *= (variance / np.float32(STRONG_VARIANCE)).clip(max=1)
    # A pixel averages light, and the logarithm of that mean makes dark lines too thin.
    gap = (JENSEN_GAP * variance).clip(max=MAX_GAP)
    # No pixel may fall below all its neighbours for that, or edges would get a dark rim.
    gap = cv2.min(gap, level - cv2.erode(level, NEIGHBOURHOOD))
    return cv2.addWeighted(detail, SHARPENING, gap, -1, 0, detail)
