"""Keeps a scene's log intensity, by running the HDR network on window after window."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from evlive.backends.cpu import compiled_for_speed
from evlive.engine import scene_cuts
from evlive.engine.cleaning.events import Pixels
from evlive.engine.hdr import inputs
from evlive.engine.hdr.background import Background
from evlive.engine.hdr.clipping import BLACK, is_clipped
from evlive.engine.hdr.edges import edge_correction
from evlive.engine.hdr.slow_pan import SlowPan
from evlive.engine.motion.paths import pixel_grid, sampled
from evlive.engine.sensor.contrast import LOG_INTENSITY
from evlive.engine.windows import Window
from evlive.images import block_means
from evlive.models.recipe import Tensors
from evlive.packets import Array, Frame, Size, events_between

OUTPUTS = "next_level", "next_memory", "lift"
BLACK_LEVEL = math.log(BLACK / 255 + inputs.FLOOR)
REDUCTION = 4  # of the frames in which cuts are sought
MIN_CUT_CHANGE = 2.0  # grey levels, on average
# The most that all white areas may change in a frame, in log intensity.
FIRST_LIFT, LAST_LIFT, LIFT_DECAY, NEGLIGIBLE_LIFT = 1.5, 0.03, 0.7, 0.005


class Reconstruction:
    """The log intensity of one scene, from the window that it starts with."""

    def __init__(self, window: Window, saturation: int, graph: Path, hot_pixels: Pixels) -> None:
        frame = window.frame
        self._size = inputs.padded(frame.size)
        network = compiled_network(graph, self._size)
        # One reads the state from the other's outputs, so it is never copied.
        self._requests = [network.create_infer_request() for _ in range(2)]
        self._events = inputs.EventPlanes(frame, hot_pixels)
        self._events.update(window)
        luma = inputs.padded_luma(frame)
        shapes = inputs.input_shapes(self._size)
        planes = inputs.frame_planes(luma, saturation)
        self._level, self._trust = planes[:1], planes[2]
        self._memory = np.zeros(shapes["memory"], np.float32)
        self._moved = np.zeros(shapes["moving"][1:], np.float32)
        self._flow = inputs.no_flow(self._size)
        self._slow_pan = SlowPan()
        self._max_lift = FIRST_LIFT
        self._background = Background(planes[0], planes, is_seen=False)
        self._frame = frame
        self._reduced = self._reduce(luma)

    @property
    def level(self) -> Array:
        """What is shown of the state: its filled-in areas get their edges back."""
        level = self._level[0]
        change = edge_correction(level)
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
        events = self._events.update(window)
        shift = self._slow_pan.update(self._level[0], events)
        planes = inputs.window_planes(events, luma, saturation)
        if shift is None:
            self._flow = inputs.flow_to(self._level[0], planes, self._flow)
        else:
            self._flow[:] = shift / 2
        before, self._reduced = self._reduced, self._reduce(luma)
        if self._is_cut(window, before, planes["events"][0], saturation):
            return False
        planes |= {"flow": inputs.dense(self._flow, self._size)}
        planes |= {"level": self._level, "memory": self._memory}
        self._requests.reverse()
        batch = {name: each[None] for name, each in planes.items()}
        found = self._requests[0].infer(batch, share_inputs=True, share_outputs=True)
        self._level, self._memory, lift = (found[name][0] for name in OUTPUTS)
        self._limit(lift[0])
        self._keep_background(planes, lift[0])
        self._trust = planes["frame"][2]
        np.maximum(self._moved, planes["moving"][0], out=self._moved)
        return bool(np.isfinite(self._level).all())

    def _limit(self, lift: Array) -> None:
        """The first votes settle the brightness. A late, large one would be a flash."""
        size = cv2.norm(lift, cv2.NORM_INF)
        if size > self._max_lift:
            excess = lift * (1 - self._max_lift / size)
            self._level -= excess
            lift -= excess
        if size > NEGLIGIBLE_LIFT:
            self._max_lift = max(LIFT_DECAY * self._max_lift, LAST_LIFT)

    def _keep_background(self, planes: Tensors, lift: Array) -> None:
        moving, background = planes["moving"][0], self._background
        if background.is_camera_still(moving):
            background.restore(self._level[0], lift, planes)
        else:
            is_seen = background.is_seen or moving.min() == 1
            self._background = Background(self._level[0], planes["frame"], is_seen)

    def _expose_like(self, frame: Frame) -> None:
        """A change of exposure scales the frames' light, and fires no event."""
        before_us, self._frame = self._frame.exposure_us, frame
        if before_us and frame.exposure_us and frame.exposure_us != before_us:
            gain = frame.exposure_us / before_us
            self._level = _scaled(self._level, gain)
            self._background.level = _scaled(self._background.level, gain)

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
def compiled_network(graph: Path, size: Size) -> Any:
    shapes = inputs.input_shapes(size)
    compiled = compiled_for_speed(graph, shapes)
    blank = {name: np.zeros((1, *shape), np.float32) for name, shape in shapes.items()}
    compiled.create_infer_request().infer(blank)  # the first run finishes the compilation
    return compiled


def _scaled(level: Array, gain: float) -> Array:
    return np.log(gain * np.maximum(np.exp(level) - inputs.FLOOR, 0) + inputs.FLOOR)
