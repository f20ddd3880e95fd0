"""Which part of the frame is on the screen. Places are in sensor pixels unless named otherwise."""

import math

import cv2
import numpy as np

from evlive.figures.crop import Crop
from evlive.packets import Array, Size

MAX_ZOOM = 64
ZOOM_STEP = 1.5
CRISP_ZOOMS = 1.5, 4  # between these, whole screen pixels would make a picture's pixels uneven


class Viewport:
    """Both sides share it. The picture never leaves the pane, and is never smaller than fits."""

    def __init__(self) -> None:
        self.frame_size: Size = 1, 1
        self.pane_size: Size = 1, 1  # in screen pixels
        self._zoom: float | None = None
        self._centre = np.zeros(2)

    @property
    def is_fitted(self) -> bool:
        return self._zoom is None

    @property
    def zoom(self) -> float:
        """Screen pixels for each sensor pixel."""
        return self._zoom or self._fitting_zoom

    @property
    def corner(self) -> Array:
        """The place at the pane's top left corner."""
        spare = np.subtract(self.frame_size, np.divide(self.pane_size, self.zoom))
        wanted = self._centre - np.divide(self.pane_size, 2 * self.zoom)
        return np.where(spare > 0, np.clip(wanted, 0, np.abs(spare)), spare / 2)

    @property
    def picture_box(self) -> tuple[int, int, int, int]:
        """Left, top, width and height of the part of the pane that the picture covers."""
        left, top = np.maximum(self.to_pane((0, 0)), 0).round().astype(int).tolist()
        ends = np.minimum(self.to_pane(self.frame_size), self.pane_size)
        right, bottom = ends.round().astype(int).tolist()
        return left, top, max(right - left, 1), max(bottom - top, 1)

    @property
    def visible(self) -> Crop:
        """The whole sensor pixels that are at least partly on the screen."""
        left, top = np.floor(np.maximum(self.corner + 1e-6, 0)).astype(int).tolist()
        ends = np.minimum(self.to_frame(self.pane_size) - 1e-6, self.frame_size)
        right, bottom = np.ceil(ends).astype(int).tolist()
        return Crop(left, top, right - left, bottom - top)

    def to_frame(self, on_pane: tuple[float, float]) -> Array:
        return self.corner + np.divide(on_pane, self.zoom)

    def to_pane(self, place: tuple[float, float]) -> Array:
        return (place - self.corner) * self.zoom

    def set_frame_size(self, size: Size) -> None:
        if size != self.frame_size:
            self.frame_size = size
            self.fit()

    def fit(self) -> None:
        self._zoom = None

    def set_zoom(self, zoom: float, on_pane: tuple[float, float] | None = None) -> None:
        """What is at that point of the pane, or at its middle, stays there."""
        middle = self.pane_size[0] / 2, self.pane_size[1] / 2
        on_pane = on_pane or middle
        place = self.to_frame(on_pane)
        self._zoom = min(zoom, MAX_ZOOM) if zoom > self._fitting_zoom * 1.001 else None
        self._centre = place + np.subtract(middle, on_pane) / self.zoom

    def zoom_by(self, factor: float, on_pane: tuple[float, float] | None = None) -> None:
        self.set_zoom(self.zoom * factor, on_pane)

    def pan(self, screen_pixels: tuple[float, float]) -> None:
        middle = self.pane_size[0] / 2, self.pane_size[1] / 2
        self._centre = self.to_frame(middle) - np.divide(screen_pixels, self.zoom)

    def show(self, crop: Crop) -> None:
        self.set_zoom(min(self.pane_size[0] / crop.width, self.pane_size[1] / crop.height))
        self._centre = np.array([crop.x + crop.width / 2, crop.y + crop.height / 2])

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
        x, y = density * (self.to_pane((crop.x, crop.y)) - (left, top)) + (zoom - 1) / 2
        matrix = np.array([[zoom, 0, x], [0, zoom, y]])
        size = round(density * width), round(density * height)
        return cv2.warpAffine(part, matrix, size, None, method, cv2.BORDER_REPLICATE)

    @property
    def _fitting_zoom(self) -> float:
        return min(self.pane_size[0] / self.frame_size[0], self.pane_size[1] / self.frame_size[1])
