"""The event-based double integral (Pan et al., 2019), then bicubic: the classic baseline."""

import numpy as np

from evlive import images
from evlive.engine.cleaning.events import EventCleaner, Pixels
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.sensor.integral import latent_images, relative_intensity
from evlive.engine.tensors import voxels
from evlive.engine.windows import Window
from evlive.models.catalogue import EDI
from evlive.models.recipe import ALL_CLEANING

INSTANTS = 17
MIDDLE = slice(7, 10)  # the mean of a few instants hides the steps of single events


class EdiMethod(Method):
    """Like the networks, it gets cleaned events and the fitted contrast thresholds."""

    def __init__(self, scale: int) -> None:
        super().__init__(EDI, scale)
        self.reset()

    def reset(self, hot_pixels: Pixels = ()) -> None:
        self._hot_pixels = hot_pixels
        self._cleaner: EventCleaner | None = None

    def push(self, window: Window) -> list[UpscaledFrame]:
        frame = window.frame
        if window.first or self._cleaner is None:
            self._cleaner = EventCleaner(ALL_CLEANING, frame, frame.size, self._hot_pixels)
        events = voxels.Columns.of(window.events, window.start_us, frame.size)
        since_middle = voxels.voxel_grid(events, window.start_us, frame.end_us, 2)
        self._cleaner.learn(events, window.start_us, since_middle)
        intensity = relative_intensity(
            events, frame, window.contrast, self._cleaner.cleaned, INSTANTS
        )
        middle = intensity[MIDDLE].mean(axis=0)
        is_grey = frame.image.ndim == 2
        sharp = latent_images(
            frame.image / np.float32(255), middle if is_grey else middle[..., None]
        )
        image = np.rint(255 * sharp).clip(0, 255).astype(np.uint8)
        return [UpscaledFrame(window, images.enlarged(image, self.scale), window.first)]
