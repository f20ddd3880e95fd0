"""Makes all of a model's inputs from a series of windows."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from evlive import images
from evlive.engine.cleaning.events import Pixels
from evlive.engine.tensors import voxels
from evlive.engine.tensors.from_events import EventEncoder
from evlive.engine.tensors.from_frames import FrameEncoder
from evlive.engine.tensors.softness import SoftnessMeter
from evlive.engine.windows import Window
from evlive.models.recipe import EventRecipe, Tensors
from evlive.packets import Frame


@dataclass(frozen=True)
class Encoded:
    window: Window
    tensors: Tensors
    restart: bool  # the past says nothing about this frame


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
        self._softness = SoftnessMeter()

    def encode(self, window: Window, helper: Executor | None = None) -> Encoded:
        """A `helper` works on the frame while the caller works on the events."""
        frame = window.frame
        fresh = window.first or not self._started
        if fresh:
            self._start(frame)
        padded = self.recipe.padded(frame.size)
        right, below = padded[0] - frame.size[0], padded[1] - frame.size[1]
        image = cv2.copyMakeBorder(frame.image, 0, below, 0, right, cv2.BORDER_REPLICATE)
        luma = images.grey(image)
        from_frame = partial(self._frames.encode, window, image, luma, self._events.saw_flicker)
        started = helper.submit(from_frame) if helper else None
        events = self.columns.of(window.events, window.start_us, padded)
        from_events = self._events.encode(window, events, luma)
        tensors, cut = started.result() if started else from_frame()
        tensors |= from_events
        if self.recipe.sharpen:
            sharpen = self._softness.update(tensors["frame"][0], tensors.get("exposure"))
            tensors["sharpen"] = np.full((1, 1, 1), sharpen, np.float32)
        return Encoded(window, tensors, fresh or cut)
