"""Makes the network's inputs for any instant between two frames. Training shares this code."""

from functools import cached_property

import cv2
import numpy as np

from evlive.engine import scene_cuts
from evlive.engine.interpolation.guesses import (
    CELL,
    CHECKED_FRACTION,
    EventPaths,
    FrameFlows,
    slips,
    steady,
)
from evlive.engine.interpolation.holes import find_hole
from evlive.engine.interpolation.log_intensity import BLOCK, PIXEL_PLANES, PLANES, EventLogIntensity
from evlive.engine.motion.flow import MIN_DIS_SIDE
from evlive.engine.motion.paths import halved
from evlive.engine.sensor.contrast import LOG_INTENSITY
from evlive.engine.windows import Window
from evlive.models.recipe import Tensors
from evlive.packets import Array, Size, events_between

MULTIPLE = 2 * CELL
INPUTS = "early", "late", "events", "guesses", "margins", "facts", "pixels"
FACTS = "fraction", "has events", "contrast", "agreement"
LEAST_AGREEMENT = 0.75  # frames that a vibration leaves alike are no reason to doubt the events
HOLE_MARGIN = 0.08  # of the interval; an instant needs the events this close to it


def padded(size: Size) -> Size:
    width, height = (max(-(-side // MULTIPLE) * MULTIPLE, 2 * MIN_DIS_SIDE) for side in size)
    return width, height


def input_shapes(size: Size) -> dict[str, tuple[int, int, int]]:
    width, height = padded(size)
    cells = height // CELL, width // CELL
    return {
        "early": (3, height, width),
        "late": (3, height, width),
        "events": (len(PLANES), height // BLOCK, width // BLOCK),
        "guesses": (8, *cells),
        "margins": (4, *cells),
        "facts": (len(FACTS), 1, 1),
        "pixels": (len(PIXEL_PLANES), height, width),
    }


class NetworkInputs:
    """`early` and `late` are the two upscaled frames, grey and at the sensor's resolution."""

    def __init__(self, early: Array, late: Array, before: Window, after: Window) -> None:
        self._windows = before, after
        self._span_us = before.frame.middle_us, after.frame.middle_us
        self._times_us = events_between(after.events, *self._span_us)["timestamp"]
        self._size = after.frame.size
        self._padded = padded(self._size)
        self._ends = [_log_and_slopes(luma, self._padded) for luma in (early, late)]
        self._logs = [halved(end[0]) for end in self._ends]
        self.has_events = len(self._times_us) > 0
        self.hole = find_hole(after.events["timestamp"], *self._span_us)

    @cached_property
    def is_cut(self) -> bool:
        """Neither flow nor a steady stream of events leads from one frame to the other."""
        flow = cv2.resize(self.flows.forward / BLOCK, self._logs[0].shape[::-1])
        if not scene_cuts.unrelated(self._logs[0], self._logs[1], flow):
            return False
        return not (
            self.has_events
            and scene_cuts.bridge(self._times_us, *self._span_us, self._events.agreement)
        )

    def follow_events(self) -> None:
        """Do now the events' work that all instants share."""
        _ = self.has_events and self._paths

    def at(self, fraction: float) -> Tensors:
        """Each of the two `guesses` has x in the early and the late frame, then y in both."""
        travel = self.flows.travel_at(fraction)
        if self.has_events and not self.hole:
            travel = np.where(self._slips, self._paths.travel, travel)
        if self._has_events_at(fraction):
            blocks, pixels = self._events.at(fraction)
            other = self._paths.at(fraction)
            contrast = self._windows[1].contrast.mean
            facts = fraction, 1, contrast, max(self._events.agreement, LEAST_AGREEMENT)
        else:
            shapes = input_shapes(self._size)
            blocks, pixels = (np.zeros(shapes[name], np.float32) for name in ("events", "pixels"))
            early, late = (end[0] for end in self._ends)
            pixels[0] = cv2.addWeighted(early, 1 - fraction, late, fraction, 0)
            blocks[0] = halved(pixels[0])
            other = self.flows.each_alone(fraction)
            facts = fraction, 0, 0, 0
        guesses = np.array([steady(travel, fraction), other]).transpose(0, 4, 1, 2, 3)
        return {
            "early": self._ends[0],
            "late": self._ends[1],
            "events": blocks,
            "guesses": guesses.reshape(-1, *guesses.shape[-2:]),
            "margins": self._margins,
            "facts": np.array(facts, np.float32).reshape(-1, 1, 1),
            "pixels": pixels,
        }

    def _has_events_at(self, fraction: float) -> bool:
        if not (self.has_events and self.hole):
            return self.has_events
        reach = self._events.blur / 2 + HOLE_MARGIN
        return not self.hole[0] - reach < fraction < self.hole[1] + reach

    @cached_property
    def _events(self) -> EventLogIntensity:
        early, late = (end[0] for end in self._ends)
        return EventLogIntensity(early, late, *self._windows, self.hole)

    @cached_property
    def _paths(self) -> EventPaths:
        return EventPaths(self._events)

    @cached_property
    def _slips(self) -> Array:
        estimate = halved(self._events.estimate_at(CHECKED_FRACTION))
        return slips(self.flows, self._paths, self._logs, estimate)

    @cached_property
    def flows(self) -> FrameFlows:
        return FrameFlows(*self._logs)

    @cached_property
    def _margins(self) -> Array:
        """How far each cell's centre is from the frame's left, top, right and bottom."""
        width, height = self._padded
        y, x = CELL * (np.indices((height // CELL, width // CELL), np.float32) + 0.5)
        return np.stack([x, y, self._size[0] - x, self._size[1] - y])


def _log_and_slopes(luma: Array, size: Size) -> Array:
    extra = 0, size[1] - luma.shape[0], 0, size[0] - luma.shape[1]
    log_image = cv2.LUT(cv2.copyMakeBorder(luma, *extra, cv2.BORDER_REPLICATE), LOG_INTENSITY)
    slopes = [cv2.Sobel(log_image, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1))]
    return np.stack([log_image, *slopes])
