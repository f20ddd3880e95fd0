"""The inputs that come from the events."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import cv2
import numpy as np

from evlive.engine.cleaning.events import EventCleaner, Pixels
from evlive.engine.deblur import SHORT_BLUR, Blur, Deblurred, deblur, find_blur
from evlive.engine.sensor.contrast import DARK_LEVEL
from evlive.engine.sensor.integral import relative_intensity
from evlive.engine.tensors import voxels
from evlive.engine.tensors.event_gain import EventGain
from evlive.engine.windows import Window
from evlive.models.recipe import EventRecipe, Tensors
from evlive.packets import Array, Frame

MAX_LOG_CHANGE = 2.0  # in one bin; more is flicker or a fault
MAX_STACK_COUNT = 4.0
MAX_LAG = 0.033  # of the exposure; the stage absorbs less, and short blur hides any
CLEARLY_BETTER, WORTH_A_TRY = 0.93, 0.95  # fractions of the residual, measured and predicted
LAG_OVERSHOOT = 1.6  # the merge takes up part of a lag, so it is measured this much too short
BRIGHTNESS = np.arange(256, dtype=np.float32) * np.float32(1 / 255) + np.float32(DARK_LEVEL)


@dataclass(frozen=True)
class EventGrids:
    """A window's events, binned but not yet cleaned."""

    events: voxels.Columns
    whole: Array  # over all its time
    exposure: Array | None

    @classmethod
    def of(cls, window: Window, events: voxels.Columns, recipe: EventRecipe) -> Self:
        frame = window.frame
        grid = voxels.voxel_grid(events, window.start_us, frame.end_us, recipe.voxel_bins or 2)
        needs_exposure = recipe.normalisation == "contrast"
        return cls(events, grid, voxels.exposure_grid(events, frame) if needs_exposure else None)


class EventEncoder:
    """Remembers the hot pixels and the events' gain, for frames placed and sized like `frame`.

    Each window is first counted. The other methods then work on that window.
    """

    def __init__(self, recipe: EventRecipe, frame: Frame, hot_pixels: Pixels) -> None:
        self._recipe = recipe
        self._cleaner = EventCleaner(recipe.cleaning, frame, recipe.padded(frame.size), hot_pixels)
        self._gain = EventGain()

    @property
    def saw_flicker(self) -> bool:
        return self._cleaner.flicker is not None

    def count(self, window: Window, grids: EventGrids) -> None:
        self._window, self._events, self._voxels = window, grids.events, grids.whole
        self._net = self._cleaner.learn(grids.events, window.start_us, grids.whole)
        if grids.exposure is not None:
            self._exposure = self._cleaner.cleaned(grids.exposure)

    def blur(self, luma: Array) -> Blur | None:
        return find_blur(luma, self._exposure, self._window.contrast)

    def deblurred(self, plane: Array, blur: Blur) -> Deblurred:
        """Where the result shows the events to be far off, they are moved and tried again."""
        frame = self._window.frame
        sharp = self._deblurred(plane, blur, frame)
        lag = sharp.lag
        is_promising = lag.residual_on_time < WORTH_A_TRY * lag.residual
        if abs(lag.measured) <= MAX_LAG or blur.length < SHORT_BLUR or not is_promising:
            return sharp
        late_us = round(LAG_OVERSHOOT * lag.measured * frame.exposure_us)
        moved = replace(frame, timestamp_us=frame.timestamp_us + late_us)
        again = self._deblurred(plane, blur, moved)
        if again.lag.residual > CLEARLY_BETTER * lag.residual:
            return sharp
        self._exposure = self._cleaner.cleaned(voxels.exposure_grid(self._events, moved))
        return again

    def _deblurred(self, plane: Array, blur: Blur, frame: Frame) -> Deblurred:
        contrast = self._window.contrast
        known = self._events, frame, contrast, self._cleaner.cleaned
        return deblur(
            plane, blur, contrast, partial(relative_intensity, *known), self._window.gamma
        )

    def tensors(self, luma: Array) -> Tensors:
        recipe = self._recipe
        tensors = {}
        if recipe.stack_channels:
            each = recipe.events_per_stack_channel(self._window.frame.size)
            stack = voxels.count_stack(self._events, recipe.stack_channels, each)
            tensors["stack"] = _scaled(self._cleaner.cleaned(stack), 1 / MAX_STACK_COUNT, 1)
        if recipe.normalisation == "percentile":
            if recipe.voxel_bins:
                tensors["voxels"] = voxels.normalise_by_percentile(self._voxels)
            return tensors
        gain = self._gain.update(luma, self._net, self._exposure)
        if self._window.gamma > 1:  # the fit follows the steep shadows, and roughens all else
            gain = min(gain, self._window.contrast.mean)
        if recipe.voxel_bins:
            tensors["voxels"] = _scaled(self._voxels, gain, MAX_LOG_CHANGE)
        if recipe.exposure_bins:
            # A change in log intensity, times the brightness, is a change in grey level.
            brightness = cv2.LUT(luma, BRIGHTNESS)
            tensors["exposure"] = _scaled(self._exposure, gain, MAX_LOG_CHANGE, brightness)
        return tensors


def _scaled(grid: Array, factor: float, limit: float, weight: Array | None = None) -> Array:
    for plane in grid:  # one plane stays in the cache through all its steps
        plane *= np.float32(factor)
        plane.clip(-limit, limit, out=plane)
        if weight is not None:
            plane *= weight
    return grid
