"""Makes all of a model's inputs from a series of windows."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import cv2
import numpy as np

from evlive import images
from evlive.engine.cleaning.events import Pixels
from evlive.engine.deblur import ExposurePaths
from evlive.engine.tensors import voxels
from evlive.engine.tensors.from_events import EventEncoder, EventGrids
from evlive.engine.tensors.from_frames import FrameEncoder
from evlive.engine.tensors.softness import SoftnessMeter
from evlive.engine.windows import Window
from evlive.models.recipe import EventRecipe, Tensors
from evlive.packets import Frame

T = TypeVar("T")


@dataclass(frozen=True)
class Encoded:
    window: Window
    tensors: Tensors
    restart: bool  # the past says nothing about this frame
    paths: ExposurePaths | None = None  # where it was deblurred


class Encoder:
    """Learns from the windows that it is given, until one is a first one.

    `hot_pixels` are known ones, in the sensor's coordinates.
    """

    columns = voxels.Columns

    def __init__(self, recipe: EventRecipe, hot_pixels: Pixels = ()) -> None:
        self.recipe = recipe
        self._known_hot = hot_pixels
        self._started = False

    def _start(self, frame: Frame) -> None:
        self._started = True
        self._frames = FrameEncoder(self.recipe, frame.size)
        self._events = EventEncoder(self.recipe, frame, self._known_hot)
        self._softness = SoftnessMeter(frame.number)

    def binned(self, window: Window) -> EventGrids:
        """This part learns nothing, so it may run ahead of `encode`, on another thread."""
        padded = self.recipe.padded(window.frame.size)
        events = self.columns.of(window.events, window.start_us, padded)
        return EventGrids.of(window, events, self.recipe)

    def encode(
        self, window: Window, helper: Executor | None = None, grids: EventGrids | None = None
    ) -> Encoded:
        """A `helper` works on the frame while the caller works on the events."""
        frame = window.frame
        fresh = window.first or not self._started
        if fresh:
            self._start(frame)
        padded = self.recipe.padded(frame.size)
        right, below = padded[0] - frame.size[0], padded[1] - frame.size[1]
        image = cv2.copyMakeBorder(frame.image, 0, below, 0, right, cv2.BORDER_REPLICATE)
        luma = images.grey(image)
        cleaning = _started(helper, partial(self._frames.cleaned, image, luma))
        self._events.count(window, grids or self.binned(window))
        planes, clean_luma = cleaning()
        blur = self._events.blur(clean_luma) if self.recipe.deblurring else None
        sharp = self._events.deblurred(planes[0], blur) if blur else None
        seen = window, planes, clean_luma, sharp, self._events.saw_flicker
        from_frame = _started(helper, partial(self._frames.tensors, *seen))
        tensors = self._events.tensors(luma)
        if self.recipe.sharpen:
            sharpen = self._softness.update(luma, window.exposed_fraction)
            tensors["sharpen"] = np.full((1, 1, 1), sharpen, np.float32)
        frame_tensors, cut = from_frame()
        paths = ExposurePaths(sharp.box, sharp.paths) if sharp else None
        return Encoded(window, frame_tensors | tensors, fresh or cut, paths)


def _started(helper: Executor | None, work: Callable[[], T]) -> Callable[[], T]:
    """Return a function that gives the work's result."""
    return helper.submit(work).result if helper else work
