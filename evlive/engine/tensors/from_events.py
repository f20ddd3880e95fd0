"""The inputs that come from the events."""

import cv2
import numpy as np

from evlive.engine.cleaning.events import EventCleaner, Pixels
from evlive.engine.tensors import voxels
from evlive.engine.tensors.contrast import DARK_LEVEL, ContrastEstimator
from evlive.engine.windows import Window
from evlive.models.recipe import EventRecipe, Tensors
from evlive.packets import Array, Frame

MAX_LOG_CHANGE = 2.0  # in one bin; more is flicker or a fault
MAX_STACK_COUNT = 4.0
BRIGHTNESS = np.arange(256, dtype=np.float32) * np.float32(1 / 255) + np.float32(DARK_LEVEL)


class EventEncoder:
    """Remembers the hot pixels and the contrast, for frames placed and sized like `frame`."""

    def __init__(self, recipe: EventRecipe, frame: Frame, hot_pixels: Pixels) -> None:
        self._recipe = recipe
        self._cleaner = EventCleaner(recipe.cleaning, frame, recipe.padded(frame.size), hot_pixels)
        self._contrast = ContrastEstimator()

    @property
    def saw_flicker(self) -> bool:
        return self._cleaner.flicker is not None

    def encode(self, window: Window, events: voxels.Columns, luma: Array) -> Tensors:
        recipe = self._recipe
        frame = window.frame
        grid = voxels.voxel_grid(events, window.start_us, frame.end_us, recipe.voxel_bins or 2)
        net = self._cleaner.learn(events, window.start_us, grid)
        tensors = {}
        if recipe.stack_channels:
            each = recipe.events_per_stack_channel(frame.size)
            stack = self._cleaner.cleaned(voxels.count_stack(events, recipe.stack_channels, each))
            tensors["stack"] = _scaled(stack, 1 / MAX_STACK_COUNT, 1)
        if recipe.normalisation == "percentile":
            if recipe.voxel_bins:
                tensors["voxels"] = voxels.normalise_by_percentile(grid)
            return tensors
        exposure = self._cleaner.cleaned(voxels.exposure_grid(events, frame))
        contrast = self._contrast.update(luma, net, exposure)
        if recipe.voxel_bins:
            tensors["voxels"] = _scaled(grid, contrast, MAX_LOG_CHANGE)
        if recipe.exposure_bins:
            # A change in log intensity, times the brightness, is a change in grey level.
            brightness = cv2.LUT(luma, BRIGHTNESS)
            tensors["exposure"] = _scaled(exposure, contrast, MAX_LOG_CHANGE, brightness)
        return tensors


def _scaled(grid: Array, factor: float, limit: float, weight: Array | None = None) -> Array:
    for plane in grid:  # one plane stays in the cache through all its steps
        plane *= np.float32(factor)
        plane.clip(-limit, limit, out=plane)
        if weight is not None:
            plane *= weight
    return grid
