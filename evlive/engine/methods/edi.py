"""The event-based double integral (Pan et al., 2019), then bicubic: the classic baseline."""

import numpy as np

from evlive import images
from evlive.engine.cleaning.events import EventCleaner, Pixels
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.tensors import voxels
from evlive.engine.tensors.contrast import DARK_LEVEL, ContrastEstimator
from evlive.engine.windows import Window
from evlive.models.catalogue import EDI
from evlive.packets import Array

SLICES = 8  # of each half of the exposure
MAX_LOG_CHANGE = 4.0  # from black to full scale is less


class EdiMethod(Method):
    """Like the networks, it is spared lone hot pixels and told the measured contrast."""

    def __init__(self, scale: int) -> None:
        super().__init__(EDI, scale)
        self.reset()

    def reset(self, hot_pixels: Pixels = ()) -> None:
        self._hot_pixels = hot_pixels
        self._learned: tuple[EventCleaner, ContrastEstimator] | None = None

    def push(self, window: Window) -> list[UpscaledFrame]:
        frame = window.frame
        if window.first or self._learned is None:
            self._learned = (
                EventCleaner((), frame, frame.size, self._hot_pixels),
                ContrastEstimator(),
            )
        cleaner, estimator = self._learned
        events = voxels.Columns.of(window.events, window.start_us, frame.size)
        since_middle = voxels.voxel_grid(events, window.start_us, frame.end_us, 2)
        net = cleaner.learn(events, window.start_us, since_middle)
        coarse = cleaner.cleaned(voxels.exposure_grid(events, frame))
        contrast = estimator.update(images.grey(frame.image), net, coarse)
        fine = cleaner.cleaned(voxels.exposure_grid(events, frame, 2 * (SLICES + 1)))
        sharp = deblurred(frame.image, fine, contrast)
        return [UpscaledFrame(window, images.enlarged(sharp, self.scale), window.first)]


def deblurred(image: Array, exposure: Array, contrast: float) -> Array:
    """A frame is the sharp image times the mean, over the exposure, of exp(contrast x count)."""
    early, late = np.split(exposure, 2)
    total = np.zeros(image.shape[:2], np.float32)
    for bins, step in (early[::-1], -contrast), (late, contrast):
        change = np.zeros_like(total)
        # The bins up to one add up to the mean count over the slice of time that follows it.
        for plane in bins[:-1]:
            change += step * plane
            total += np.exp(change.clip(-MAX_LOG_CHANGE, MAX_LOG_CHANGE))
    gain = (len(exposure) - 2) / total
    dark = np.float32(255 * DARK_LEVEL)
    sharp = (image + dark) * (gain if image.ndim == 2 else gain[..., None]) - dark
    return np.rint(sharp).clip(0, 255).astype(np.uint8)
