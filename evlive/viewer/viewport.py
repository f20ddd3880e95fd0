"""Which part of the frame is on the screen. Places are in sensor pixels unless named otherwise."""

import math

import cv2
import numpy as np

from evlive.figures.crop import Crop
from evlive.packets import Array, Size

Point = tuple[float, float]

ROUNDING = 1e-6
MAX_ZOOM = 64
ZOOM_STEP = 1.5
CRISP_ZOOMS = 1.5, 4  # between these, whole screen pixels would make a picture's pixels uneven


class Viewport:
    """Both sides share it. The picture never leaves the pane, and is never smaller than fits."""

    def __init__(self) -> None:
        self.frame_size: Size = 1, 1
        self.pane_size: Size = 1, 1  # in screen pixels
        self._zoom: float | None = None
        self._centre: Point = 0, 0

    @property
    def is_fitted(self) -> bool:
        return self._zoom is None

    @property
    def zoom(self) -> float:
        """Screen pixels for each sensor pixel."""
        return max(self._zoom or 0, self._fitting_zoom)

    @property
    def corner(self) -> Point:
        """The place at the pane's top left corner."""
        zoom = self.zoom
        x, y = (
            _start(centre, pane / zoom, frame)
            for centre, pane, frame in zip(
                self._centre, self.pane_size, self.frame_size, strict=True
            )
        )
        return x, y

    @property
    def picture_box(self) -> tuple[int, int, int, int]:
        """Left, top, width and height of the part of the pane that the picture covers."""
        left, top = (round(max(each, 0)) for each in self.to_pane((0, 0)))
        right, bottom = map(round, map(min, self.to_pane(self.frame_size), self.pane_size))
        return left, top, max(right - left, 1), max(bottom - top, 1)

    @property
    def visible(self) -> Crop:
        """The whole sensor pixels that are at least partly on the screen."""
        left, top = (max(math.floor(each + ROUNDING), 0) for each in self.corner)
        ends = (math.ceil(each - ROUNDING) for each in self.to_frame(self.pane_size))
        right, bottom = map(min, ends, self.frame_size)
        return Crop(left, top, right - left, bottom - top)

    def to_frame(self, on_pane: Point) -> Point:
        left, top = self.corner
        return left + on_pane[0] / self.zoom, top + on_pane[1] / self.zoom

    def to_pane(self, place: Point) -> Point:
        left, top = self.corner
        return (place[0] - left) * self.zoom, (place[1] - top) * self.zoom

    def set_frame_size(self, size: Size) -> None:
        if size != self.frame_size:
            self.frame_size = size
            self.fit()

    def fit(self) -> None:
        self._zoom = None

    def set_zoom(self, zoom: float, on_pane: Point | None = None) -> None:
        """What is at that point of the pane, or at its middle, stays there."""
        middle_x, middle_y = self._middle
        at_x, at_y = on_pane or self._middle
        x, y = self.to_frame((at_x, at_y))
        zoom = min(zoom, MAX_ZOOM)
        self._zoom = zoom if zoom > self._fitting_zoom + ROUNDING else None
        self._centre = x + (middle_x - at_x) / self.zoom, y + (middle_y - at_y) / self.zoom

    def zoom_by(self, factor: float, on_pane: Point | None = None) -> None:
        self.set_zoom(self.zoom * factor, on_pane)

    def pan(self, screen_pixels: Point) -> None:
        x, y = self._middle
        self._centre = self.to_frame((x - screen_pixels[0], y - screen_pixels[1]))

    def show(self, crop: Crop) -> None:
        self.set_zoom(min(self.pane_size[0] / crop.width, self.pane_size[1] / crop.height))
        self._centre = crop.x + crop.width / 2, crop.y + crop.height / 2

    def on_screen(self, image: Array, density: float = 1) -> Array:
        """Resample a picture of the frame to fill `picture_box`, at a screen's pixel density."""
        crop = self.visible
        part = crop.of(image, self.frame_size)
        zoom = density * self.zoom * crop.width / part.shape[1]
        method = cv2.INTER_NEAREST if zoom >= CRISP_ZOOMS[1] else cv2.INTER_LINEAR
        if zoom <= 0.5 and min(part.shape[:2]) > 1 / zoom:  # or fine detail would alias
            shrink = 1 / math.floor(1 / zoom)
            part = cv2.resize(part, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            zoom /= shrink
        elif CRISP_ZOOMS[0] <= zoom < CRISP_ZOOMS[1]:
            grow = math.ceil(zoom)
            part = cv2.resize(part, None, fx=grow, fy=grow, interpolation=cv2.INTER_NEAREST_EXACT)
            zoom /= grow
        left, top, width, height = self.picture_box
        x, y = density * np.subtract(self.to_pane((crop.x, crop.y)), (left, top)) + (zoom - 1) / 2
        matrix = np.array([[zoom, 0, x], [0, zoom, y]])
        size = round(density * width), round(density * height)
        return cv2.warpAffine(part, matrix, size, None, method, cv2.BORDER_REPLICATE)

    @property
    def _middle(self) -> Point:
        return self.pane_size[0] / 2, self.pane_size[1] / 2

    @property
    def _fitting_zoom(self) -> float:
        return min(self.pane_size[0] / self.frame_size[0], self.pane_size[1] / self.frame_size[1])


def _start(centre: float, shown: float, whole: int) -> float:
    """Along one axis. A picture that does not fill the pane lies in its middle."""
    spare = whole - shown
    return min(max(centre - shown / 2, 0), spare) if spare > 0 else spare / 2
