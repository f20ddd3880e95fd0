"""What a recurrent network carries from frame to frame, and how that starts."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from evlive.packets import Array


@dataclass(frozen=True)
class StateSpec:
    channels: int
    zoom: float  # its size over the padded frame's
    start: Literal["zeros", "frame"] = "zeros"

    def shape(self, height: int, width: int) -> tuple[int, int, int]:
        return self.channels, round(height * self.zoom), round(width * self.zoom)

    def initial(self, frame: Array) -> Array:
        """Return the state before the first frame, given that frame as (C, H, W)."""
        shape = self.shape(*frame.shape[1:])
        if self.start == "zeros":
            return np.zeros(shape, np.float32)
        size = shape[2], shape[1]
        return np.stack([cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) for plane in frame])
