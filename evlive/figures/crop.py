"""The same part of the scene, from pictures of any scale."""

from dataclasses import dataclass

import cv2
import numpy as np

from evlive.errors import EvliveError
from evlive.images import grey
from evlive.packets import Array, Size

USUAL_FRACTION = 4  # of the frame's shorter side


@dataclass(frozen=True)
class Crop:
    """In pixels of the measured frame, from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    def check(self, frame_size: Size) -> None:
        width, height = frame_size
        across = 0 <= self.x < self.x + self.width <= width
        down = 0 <= self.y < self.y + self.height <= height
        if not (across and down):
            raise EvliveError(
                f"the crop {self} does not lie in the frame of {width}x{height}; "
                "give X,Y,WIDTH,HEIGHT in the sensor's pixels"
            )

    def of(self, image: Array, frame_size: Size) -> Array:
        """`image` shows a frame of that size at any whole scale. Returns a view."""
        self.check(frame_size)
        scale = image.shape[1] // frame_size[0]
        rows = slice(self.y * scale, (self.y + self.height) * scale)
        columns = slice(self.x * scale, (self.x + self.width) * scale)
        return image[rows, columns]

    def __str__(self) -> str:
        return f"{self.x},{self.y},{self.width},{self.height}"


def most_detailed(image: Array, frame_size: Size) -> Crop:
    """The square with the most edges. Judge the measured frame, so that no method is favoured."""
    side = max(min(frame_size) // USUAL_FRACTION, 1)
    frame = cv2.resize(grey(image), frame_size, interpolation=cv2.INTER_AREA).astype(np.float32)
    edges = np.hypot(cv2.Sobel(frame, -1, 1, 0), cv2.Sobel(frame, -1, 0, 1))
    totals = cv2.matchTemplate(edges, np.ones((side, side), np.float32), cv2.TM_CCORR)
    x, y = cv2.minMaxLoc(totals)[3]
    return Crop(x, y, side, side)
