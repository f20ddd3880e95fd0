"""Keeps what a pan has shown while objects pass in front of the stopped camera.

The network has one layer, so an object wipes the detail along its path. Behind the object, each
pixel's events add up to nothing again, which shows that the earlier picture still holds.
"""

from functools import cached_property

import cv2
import numpy as np

from evlive.engine.hdr.inputs import CELL, MIDTONE, ramp
from evlive.engine.motion.paths import halved
from evlive.images import block_means
from evlive.models.recipe import Tensors
from evlive.packets import Array

MAX_MOVING_DETAIL = 0.5  # if more of the background's detail moves, the camera does
DETAIL = 0.02, 0.1  # the mean squared Laplacian, from noise to an edge
WINDOW = 9, 9
THRESHOLD_ERROR = 0.05  # of the unsigned change; a smaller sum confirms nothing
CONFIRMED = 0.15, 0.45  # a change is kept as the events confirm these fractions of it


class Background:
    """A log intensity, with the planes of its frame. Unless a pan came before, it is blank."""

    def __init__(self, level: Array, frame: Array, is_seen: bool) -> None:
        self.level = level.copy()
        self.is_seen = is_seen
        self._frame = frame
        # The events' sum since then, and how far their thresholds' errors could explain it.
        self._counted, self._doubt = np.zeros((2, *level.shape), np.float32)

    def is_camera_still(self, moving: Array) -> bool:
        """Whether the camera stands still while something else moves."""
        if moving.min() > MAX_MOVING_DETAIL or not moving.any():
            return False
        return bool((self._detail * moving).sum() <= MAX_MOVING_DETAIL * self._detail.sum())

    def restore(self, level: Array, lift: Array, planes: Tensors) -> None:
        """Undo, in place, the network's changes that the events do not confirm."""
        moving = cv2.resize(planes["moving"][0], level.shape[::-1])
        self._counted += planes["events"][0] * moving
        self._doubt += planes["events"][4] * moving * np.float32(THRESHOLD_ERROR)
        clipping = _clipping(planes["frame"])
        weight = np.maximum(clipping * self._clipping, 0)
        if self.is_seen:
            level -= lift
        else:
            # What an object hides is lifted too.
            hidden = np.maximum(self._clipping, 0) * (clipping <= 0)
            self.level += lift + hidden * lift.flat[np.abs(lift).argmax()]
            weight *= (1 - moving) * (clipping > 0)
        change = level - self.level
        certain = self._counted - self._counted.clip(-self._doubt, self._doubt)
        confirmed = cv2.blur(certain * change, WINDOW)
        confirmed /= cv2.blur(change * change, WINDOW) + np.float32(1e-4)
        level -= change * weight * (1 - ramp(confirmed, CONFIRMED))

    @cached_property
    def _detail(self) -> Array:
        """Mark the cells that have any, so that one strong edge does not outweigh the rest."""
        return ramp(
            block_means(np.square(cv2.Laplacian(halved(self.level), -1)), CELL // 2), DETAIL
        )

    @cached_property
    def _clipping(self) -> Array:
        return _clipping(self._frame)


def _clipping(frame: Array) -> Array:
    """Return 1 where a frame is white, -1 where it is black, and 0 where it is trusted."""
    measured, _, trust = frame
    return np.copysign(1 - trust, measured - MIDTONE)
