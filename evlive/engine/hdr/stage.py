"""The engine's stage for `--hdr`: it replaces a window's frame with one that is not clipped."""

import math
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from evlive.backends.cpu import compiled_for_speed
from evlive.engine import scene_cuts
from evlive.engine.cleaning.events import Pixels
from evlive.engine.hdr import inputs
from evlive.engine.hdr.clipping import (
    BLACK,
    WHITE,
    BlackLevelFinder,
    SaturationFinder,
    clipped_fraction,
    is_clipped,
)
from evlive.engine.hdr.tone import ToneMapper
from evlive.engine.motion.paths import pixel_grid, sampled
from evlive.engine.sensor.contrast import LOG_INTENSITY, Contrast
from evlive.engine.windows import Window
from evlive.errors import Report, once, quiet
from evlive.images import block_means, grey
from evlive.models.card import plain_graph
from evlive.packets import Array, Frame, Size, events_between

SHIPPED = Path(__file__).with_name("weights")
ARCHITECTURE = "hdr"
OUTPUTS = "next_level", "next_memory"
NO_EVENTS_MESSAGE = "--hdr can do nothing without events, so clipped areas stay as they are"
MIN_CLIPPED = 0.002  # of the picture; less is not worth the network's time
BLACK_LEVEL = math.log(BLACK / 255 + inputs.FLOOR)
REDUCTION = 4  # of the frames in which cuts are sought
MIN_CUT_CHANGE = 2.0  # grey levels, on average
MAX_CHROMA_GAIN = 1.5
SAMPLED_EVENTS = 500
SHARPENING, MAX_DETAIL = 0.6, 0.4
JENSEN_GAP, MAX_VARIANCE = 0.35, 1.0  # the first is a fraction of the local variance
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
        _compiled(self._graph, inputs.padded(frame_size))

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


class Reconstruction:
    """The log intensity of one scene, from the window that it starts with."""

    def __init__(self, window: Window, saturation: int, graph: Path, hot_pixels: Pixels) -> None:
        frame = window.frame
        self._size = inputs.padded(frame.size)
        # One reads the state from the other's outputs, so it is never copied.
        self._requests = [_compiled(graph, self._size).create_infer_request() for _ in range(2)]
        self._events = inputs.EventPlanes(frame, hot_pixels)
        self._events.update(window)
        luma = inputs.padded_luma(frame)
        shapes = inputs.input_shapes(self._size)
        planes = inputs.frame_planes(luma, saturation)
        self._level, self._trust = planes[:1], planes[2]
        self._memory = np.zeros(shapes["memory"], np.float32)
        self._moved = np.zeros(shapes["moving"][1:], np.float32)
        self._flow = inputs.no_flow(self._size)
        self._frame = frame
        self._reduced = self._reduce(luma)

    @property
    def level(self) -> Array:
        """What is shown of the state: its filled-in areas get their edges back."""
        level = self._level[0]
        mean, square = (cv2.GaussianBlur(each, (3, 3), 0) for each in (level, level * level))
        # Warping from frame to frame softens them.
        detail = (level - mean).clip(-MAX_DETAIL, MAX_DETAIL)
        # A pixel averages light, and the logarithm of that mean makes dark lines too thin.
        square -= np.square(mean, out=mean)
        variance = square.clip(0, MAX_VARIANCE, out=square)
        change = cv2.addWeighted(detail, SHARPENING, variance, -JENSEN_GAP, 0, detail)
        change *= 1 - self._trust
        width, height = self._frame.size
        return np.add(level, change, out=change)[:height, :width]

    @property
    def filled_shadows(self) -> float:
        """The fraction of the picture that is black in the frame, and where something has moved."""
        is_black = self._level[0, :: inputs.CELL, :: inputs.CELL] < BLACK_LEVEL
        return float((is_black * self._moved).mean())

    def update(self, window: Window, saturation: int) -> bool:
        """Take the next window. False says that it shows another scene."""
        luma = inputs.padded_luma(window.frame)
        self._expose_like(window.frame)
        planes = inputs.window_planes(self._events.update(window), luma, saturation)
        self._flow = inputs.flow_to(self._level[0], planes, self._flow)
        before, self._reduced = self._reduced, self._reduce(luma)
        if self._is_cut(window, before, planes["events"][0], saturation):
            return False
        planes |= {"flow": inputs.dense(self._flow, self._size)}
        planes |= {"level": self._level, "memory": self._memory}
        self._requests.reverse()
        batch = {name: each[None] for name, each in planes.items()}
        found = self._requests[0].infer(batch, share_inputs=True, share_outputs=True)
        self._level, self._memory = (found[name][0] for name in OUTPUTS)
        self._trust = planes["frame"][2]
        np.maximum(self._moved, planes["moving"][0], out=self._moved)
        return bool(np.isfinite(self._level).all())

    def _expose_like(self, frame: Frame) -> None:
        """A change of exposure scales the frames' light, and fires no event."""
        before_us, self._frame = self._frame.exposure_us, frame
        if before_us and frame.exposure_us and frame.exposure_us != before_us:
            light = np.maximum(np.exp(self._level) - inputs.FLOOR, 0)
            self._level = np.log(light * (frame.exposure_us / before_us) + inputs.FLOOR)

    def _reduce(self, padded: Array) -> Array:
        """Without the padding, where no event explains the frames' change."""
        width, height = (max(side, REDUCTION) for side in self._frame.size)
        return block_means(padded[:height, :width], REDUCTION)

    def _is_cut(self, window: Window, before: Array, change: Array, saturation: int) -> bool:
        now = self._reduced
        if cv2.mean(cv2.absdiff(now, before))[0] < MIN_CUT_CHANGE:
            return False
        flow = cv2.resize(self._flow * (2 / REDUCTION), now.shape[::-1])
        pair = np.stack([now, sampled(before, flow + pixel_grid((now.shape[1], len(now))))])
        # The rim of a clipped area is so strong an edge that it would outweigh all else.
        clipped = is_clipped(pair[0], saturation) & is_clipped(pair[1], saturation)
        rim = cv2.dilate(clipped.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
        logs = LOG_INTENSITY[pair]
        logs[:, rim] = cv2.mean(logs[0], (~rim).view(np.uint8))[0]
        if not scene_cuts.unrelated(logs[0], logs[1], np.zeros_like(flow)):
            return False
        earlier, later = (
            self._reduce(np.minimum(cv2.exp(each), saturation / 255))
            for each in (self._level[0], self._level[0] + change)
        )
        changes = later - earlier, now.astype(np.float32) - before
        correlation = cv2.matchTemplate(*changes, cv2.TM_CCOEFF_NORMED).item()
        span_us = window.start_us, window.frame.middle_us
        times_us = events_between(window.events, *span_us)["timestamp"]
        return not (len(times_us) and scene_cuts.bridge(times_us, *span_us, correlation))


@lru_cache(maxsize=2)  # a camera's whole frames, and a crop of them
def _compiled(graph: Path, size: Size) -> Any:
    shapes = inputs.input_shapes(size)
    compiled = compiled_for_speed(graph, shapes)
    blank = {name: np.zeros((1, *shape), np.float32) for name, shape in shapes.items()}
    compiled.create_infer_request().infer(blank)  # the first run finishes the compilation
    return compiled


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
