"""The engine's stage for `--hdr`: it replaces a window's frame with one that is not clipped."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from evlive.engine.cleaning.events import Pixels
from evlive.engine.hdr import inputs
from evlive.engine.hdr.clipping import (
    WHITE,
    BlackLevelFinder,
    SaturationFinder,
    clipped_fraction,
)
from evlive.engine.hdr.reconstruction import Reconstruction, compiled_network
from evlive.engine.hdr.tone import ToneMapper
from evlive.engine.sensor.contrast import Contrast
from evlive.engine.windows import Window
from evlive.errors import Report, once, quiet
from evlive.images import grey
from evlive.models.card import plain_graph
from evlive.packets import Array, Size

SHIPPED = Path(__file__).with_name("weights")
ARCHITECTURE = "hdr"
NO_EVENTS_MESSAGE = "--hdr can do nothing without events, so clipped areas stay as they are"
MIN_CLIPPED = 0.002  # of the picture; less is not worth the network's time
MAX_CHROMA_GAIN = 1.5
SAMPLED_EVENTS = 500
MIN_SLOPE = 0.1
SLOPE_POWER = 0.8  # a blurred edge also spans the steeper part of the curve


class HdrStage:
    """Serves one stream. `hot_pixels` are known ones, in the sensor's coordinates."""

    def __init__(self, model: Path | None, hot_pixels: Pixels = (), report: Report = quiet) -> None:
        self._graph = plain_graph(model or SHIPPED, ARCHITECTURE, "the HDR network")
        self._hot_pixels = hot_pixels
        self._tell_once = once(report)
        self.reset()

    def prepare(self, frame_size: Size) -> None:
        """Compile now, or a live stream would stall at its first clipped frame."""
        compiled_network(self._graph, inputs.padded(frame_size))

    def reset(self) -> None:
        self._black = BlackLevelFinder()
        self._saturation = SaturationFinder()
        self._scene: Reconstruction | None = None
        self._tone = ToneMapper()
        self._had_events = False

    def filled(self, window: Window) -> Window:
        """Return the window as it is where there is nothing to show beyond the frame's range."""
        self.prepare(window.frame.size)
        self._had_events |= bool(len(window.events))
        if not (self._had_events or window.first):
            self._tell_once(NO_EVENTS_MESSAGE)
        saturation, black = self._saturation.update(window), self._black.update(window)
        linear = window
        if black:
            table = _without_black_level(black)
            frame = replace(window.frame, image=cv2.LUT(window.frame.image, table))
            linear, saturation = replace(window, frame=frame), int(table[saturation])
        level = self._level_of(linear, saturation)
        return window if level is None else self._shown(window, level)

    def _level_of(self, window: Window, saturation: int) -> Array | None:
        """Return the log intensity, if the tone curve has opened for it."""
        frame = window.frame
        if window.first or not (self._scene and self._scene.update(window, saturation)):
            self._scene, self._tone = None, ToneMapper()
        if self._tone.is_neutral and clipped_fraction(frame.image, saturation) < MIN_CLIPPED:
            self._scene = None
        elif self._scene:
            level = self._scene.level
            self._tone.follow(level, self._scene.filled_shadows, frame.middle_us - window.start_us)
            if not self._tone.is_neutral:
                return level
        elif self._had_events:
            self._scene = Reconstruction(window, saturation, self._graph, self._hot_pixels)
        return None

    def _shown(self, window: Window, level: Array) -> Window:
        """Later stages add events to this frame, so the thresholds must follow the curve."""
        frame, contrast = window.frame, window.contrast
        some = window.events[:: len(window.events) // SAMPLED_EVENTS + 1]
        slopes = self._tone.slopes(level[some["y"], some["x"]])
        slope = max(float(np.median(slopes)), MIN_SLOPE) ** SLOPE_POWER if len(some) else 1
        luma = self._tone.grey_levels(level, self._black.level)
        return replace(
            window,
            frame=replace(frame, image=_coloured(luma, frame.image)),
            published=window.published or frame,
            same_scene=True,
            contrast=Contrast(slope * contrast.on, slope * contrast.off),
            gamma=max(1 / slope, 1),
        )


def _without_black_level(black: int) -> Array:
    return np.rint(np.interp(inputs.GREYS, (black, WHITE), (0, WHITE))).astype(np.uint8)


def _coloured(luma: Array, measured: Array) -> Array:
    """Events have no colour. The frame's is kept, but the noise of its shadows is not lifted."""
    if measured.ndim == 2:
        return luma
    own = grey(measured).astype(np.float32)
    gain = np.minimum((luma + np.float32(1)) / (own + 1), MAX_CHROMA_GAIN)
    chroma = (measured - own[..., None]) * gain[..., None]
    return np.rint(luma[..., None] + chroma).clip(0, 255).astype(np.uint8)
