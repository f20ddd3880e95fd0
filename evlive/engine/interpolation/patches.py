"""Optical flow loses small, fast things. Those areas are rebuilt from the events alone."""

import cv2
import numpy as np

from evlive import images
from evlive.engine.interpolation.flow_field import FlowField
from evlive.engine.interpolation.log_intensity import BLOCK
from evlive.engine.scene_cuts import NOISE
from evlive.engine.sensor.contrast import DARK_LEVEL
from evlive.packets import Array

# Between these misfits, as fractions of an area's contrast, motion is taken to have failed.
MISFITS = 0.2, 0.36
NEIGHBOURS = np.ones((3, 3), np.uint8)
SMOOTHING = 0.45  # in pixels; it takes the edge off the events' grain
AREA, SURROUNDINGS = (5, 5), (9, 9)  # in blocks
LEAST_CONTRAST = 0.09  # in log intensity; events see no less


def failures(field: FlowField, early: Array, late: Array, estimate: Array) -> Array:
    """Return, from 0 to 1, where the warped frames fit neither each other nor the events.

    `early` and `late` have the sensor's pixels, since in blocks fine texture would never fit.
    """
    first, second = map(_at_blocks, (early, late), field.x, field.y)
    expected = first + field.blend[0] * (second - first)
    contrast = _variation(estimate) + LEAST_CONTRAST + NOISE * cv2.exp(-expected)
    apart = _variation((first - second) * _seen_twice(field))
    misfit = np.minimum(apart, _variation(expected - estimate)) / contrast
    low, high = MISFITS
    failed = ((misfit - low) / (high - low)).clip(0, 1)
    failed = cv2.erode(failed, NEIGHBOURS)  # specks are noise
    return cv2.blur(cv2.dilate(failed, NEIGHBOURS, iterations=3), (3, 3))


def patch(image: Array, failed: Array, estimate: Array, scale: int) -> None:
    """Give `image` the brightness of `estimate`, which has the sensor's pixels, where it failed."""
    count, _, boxes, _ = cv2.connectedComponentsWithStats(
        cv2.dilate((failed > 0).view(np.uint8), NEIGHBOURS)
    )
    brightness = 255 * (cv2.exp(cv2.GaussianBlur(estimate, (3, 3), SMOOTHING)) - DARK_LEVEL)
    weights = failed.copy()
    for left, top, width, height, _ in boxes[1:count]:
        blocks, pixels, output = (
            np.s_[zoom * top : zoom * (top + height), zoom * left : zoom * (left + width)]
            for zoom in (1, BLOCK, BLOCK * scale)
        )
        area = image[output]
        inside = np.s_[: area.shape[0], : area.shape[1]]
        if area.size:
            light = images.enlarged(brightness[pixels], scale)[inside]
            weight = images.enlarged(weights[blocks], BLOCK * scale, cv2.INTER_LINEAR)[inside]
            change = weight * (light - images.grey(area))
            area[:] = np.rint(area + (change[..., None] if area.ndim == 3 else change)).clip(0, 255)
            weights[blocks] = 0  # boxes may overlap


def _at_blocks(log_image: Array, x: Array, y: Array) -> Array:
    rows, columns = (BLOCK * np.arange(side, dtype=np.float32) + 0.5 for side in x.shape)
    soft = cv2.GaussianBlur(log_image, (3, 3), 0)
    places = x + columns, y + rows[:, None]
    return cv2.remap(soft, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _seen_twice(field: FlowField) -> Array:
    """What enters or leaves the picture is in one frame only, and that is no failure."""
    _, height, width = field.x.shape
    x = np.abs(field.x / BLOCK + np.linspace(-1, 1, width, dtype=np.float32) * (width - 1) / 2)
    y = np.abs(
        field.y / BLOCK + np.linspace(-1, 1, height, dtype=np.float32)[:, None] * (height - 1) / 2
    )
    return ((x < width / 2 - 1) & (y < height / 2 - 1)).all(axis=0)


def _variation(plane: Array) -> Array:
    """Without the mean of the surroundings, since a change of light is no failure."""
    return cv2.blur(cv2.absdiff(plane, cv2.blur(plane, SURROUNDINGS)), AREA)
