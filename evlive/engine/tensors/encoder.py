"""Makes all of a model's inputs from a series of windows."""

from dataclasses import dataclass

import cv2
import numpy as np

from evlive.engine.cleaning.events import EventCleaner
from evlive.engine.cleaning.events import Pixels as Pixels
from evlive.engine.cleaning.pattern import PatternRemover
from evlive.engine.tensors import voxels
from evlive.engine.tensors.contrast import DARK_LEVEL, ContrastEstimator
from evlive.engine.tensors.flow import FlowEstimator
from evlive.engine.windows import Window
from evlive.models.recipe import EventRecipe, Tensors
from evlive.packets import Array, Frame

MAX_LOG_CHANGE = 2.0  # in one bin; more is flicker or a fault
MAX_STACK_COUNT = 4.0
MAX_SMEAR_PIXELS = 16.0


@dataclass(frozen=True)
class Encoded:
    window: Window
    tensors: Tensors
    restart: bool  # the past says nothing about this frame


class Encoder:
    """Remembers the last frame, the chip's faults and the contrast, until a window is a first one.

    `hot_pixels` are known ones, in the sensor's coordinates.
    """

    columns = voxels.Columns

    def __init__(self, recipe: EventRecipe, hot_pixels: Pixels = ()) -> None:
        self.recipe = recipe
        self._known_hot = hot_pixels
        self._started = False

    def _start(self, frame: Frame) -> None:
        self._started = True
        self.size = frame.size
        self._padded = self.recipe.padded(frame.size)
        self._cleaner = EventCleaner(self.recipe.cleaning, frame, self._padded, self._known_hot)
        self._pattern = PatternRemover(self._padded)
        self._contrast = ContrastEstimator()
        self._flow = FlowEstimator(self._padded, fine=self.recipe.flow == "fine")

    def encode(self, window: Window) -> Encoded:
        fresh = window.first or not self._started
        if fresh:
            self._start(window.frame)
        frame = window.frame
        right, below = self._padded[0] - self.size[0], self._padded[1] - self.size[1]
        image = cv2.copyMakeBorder(frame.image, 0, below, 0, right, cv2.BORDER_REPLICATE)
        luma = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        tensors = {"frame": frame_tensor(image if self.recipe.colours == 3 else luma, self.recipe)}
        if "pattern" in self.recipe.cleaning:
            pattern = self._pattern.update(luma)
            tensors["frame"] -= pattern * np.float32(1 / 255)
            luma = cv2.subtract(luma, pattern, dtype=cv2.CV_8U)
        tensors |= self._event_tensors(window, luma)
        if self.recipe.sharpen:
            tensors["sharpen"] = np.zeros((1, 1, 1), np.float32)
        if self.recipe.flow == "none":
            return Encoded(window, tensors, fresh)
        flow = self._flow.update(luma)
        tensors["flow"] = (
            np.zeros(self.recipe.shapes(self.size)["flow"], np.float32) if flow is None else flow
        )
        exposed_share = min(frame.exposure_us / max(frame.middle_us - window.start_us, 1), 1.0)
        smear = tensors["flow"] * np.float32(exposed_share)
        tensors["smear"] = smear.clip(-MAX_SMEAR_PIXELS, MAX_SMEAR_PIXELS)
        return Encoded(window, tensors, restart=flow is None)

    def _event_tensors(self, window: Window, luma: Array) -> Tensors:
        recipe, frame = self.recipe, window.frame
        events = self.columns.of(window.events, window.start_us, self._padded)
        grid = voxels.voxel_grid(events, window.start_us, frame.end_us, recipe.voxel_bins or 2)
        net = self._cleaner.learn(events, window.start_us, grid)
        tensors = {}
        if recipe.stack_channels:
            each = recipe.events_per_stack_channel(self.size)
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
            exposure = _scaled(exposure, contrast, MAX_LOG_CHANGE)
            exposure *= luma * np.float32(1 / 255) + np.float32(DARK_LEVEL)
            tensors["exposure"] = exposure
        return tensors


def frame_tensor(image: Array, recipe: EventRecipe) -> Array:
    """Turn a grey or BGR image into grey or RGB planes between 0 and 1."""
    planes = image[None] if image.ndim == 2 else image.transpose(2, 0, 1)[::-1]
    planes = np.broadcast_to(planes, (recipe.colours, *image.shape[:2]))
    return np.ascontiguousarray(planes * np.float32(1 / 255))


def _scaled(grid: Array, factor: float, limit: float) -> Array:
    grid *= np.float32(factor)
    return np.clip(grid, -limit, limit, out=grid)
