"""A scene made from video: the instants between its frames are interpolated along optical flow."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from evlive.packets import Array
from evlive.simulator.optics import PERFECT_OPTICS, Optics


class FootageScene:
    """`frames` are grey float32 at the high resolution; frame k is the scene at time k."""

    def __init__(
        self, frames: Sequence[Array], scale: int, optics: Optics = PERFECT_OPTICS
    ) -> None:
        self._frames = frames
        self._scale = scale
        self._optics = optics
        height, width = frames[0].shape
        self._size = width // scale, height // scale
        self._pixels = np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0).copy()
        self._estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._pair = -1

    def ground_truth(self, time: float) -> Array:
        if time == int(time) and 0 <= time < len(self._frames):
            return self._optics.as_ground_truth(self._frames[int(time)], self._scale)
        self._seek(time)
        ends = [
            self._optics.as_ground_truth(self._frames[self._pair + k], self._scale) for k in (0, 1)
        ]
        return self._between(ends, time)

    def irradiance(self, time: float) -> Array:
        self._seek(time)
        light = self._between(self._behind_lens, time)
        return cv2.resize(light, self._size, interpolation=cv2.INTER_AREA)

    def speed(self, time: float) -> float:
        self._seek(time)
        return self._speed

    def _between(self, ends: Sequence[Array], time: float) -> Array:
        fraction = time - self._pair
        blend = min(max(fraction, 0), 1)  # beyond the ends, the nearest frame moves on alone
        early, late = (
            cv2.remap(
                frame,
                cv2.scaleAdd(self._flow, travel, self._pixels),
                None,
                cv2.INTER_LINEAR,
                borderMode=cv2.BORDER_REFLECT,
            )
            for frame, travel in zip(ends, (-fraction, 1 - fraction), strict=True)
        )
        return cv2.addWeighted(early, 1 - blend, late, blend, 0)

    def _seek(self, time: float) -> None:
        """Load the pair of frames around a time."""
        pair = min(max(math.floor(time), 0), len(self._frames) - 2)
        if pair == self._pair:
            return
        self._pair = pair
        ends = self._frames[pair], self._frames[pair + 1]
        self._behind_lens = [self._optics.through_lens(frame, self._scale) for frame in ends]
        early, late = (cv2.convertScaleAbs(frame, alpha=255) for frame in ends)
        self._flow = self._estimator.calc(early, late, None)  # type: ignore[call-overload]
        self._speed = float(np.percentile(np.abs(self._flow[::8, ::8]), 98)) / self._scale
