"""Makes the network's inputs for any instant between two frames. Training shares this code."""

from functools import cached_property

import cv2
import numpy as np

from evlive.engine import scene_cuts
from evlive.engine.interpolation.log_intensity import BLOCK, PLANES, EventLogIntensity
from evlive.engine.motion.flow import MIN_DIS_SIDE
from evlive.engine.sensor.contrast import DARK_LEVEL, LOG_INTENSITY
from evlive.engine.windows import Window
from evlive.models.recipe import Tensors
from evlive.packets import Array, Size, events_between

CELL = 2 * BLOCK  # pixels a side of what shares one motion vector
MULTIPLE = 2 * CELL
INPUTS = "early", "late", "events", "guesses", "margins", "facts"
FACTS = "fraction", "has events", "contrast", "agreement"
LEAST_AGREEMENT = 0.75  # frames that a vibration leaves alike are no reason to doubt the events
# Events that are silent for this fraction of an interval, and busy otherwise, were lost.
MAX_SILENCE, BUSY_EVENTS_A_PIXEL = 0.5, 0.05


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
    }


class NetworkInputs:
    """`early` and `late` are the two upscaled frames, grey and at the sensor's resolution."""

    def __init__(self, early: Array, late: Array, before: Window, after: Window) -> None:
        self._windows = before, after
        self._start_us = before.frame.middle_us
        self._end_us = after.frame.middle_us
        self._times_us = events_between(after.events, self._start_us, self._end_us)["timestamp"]
        self._size = after.frame.size
        self._padded = padded(self._size)
        self._ends = [_log_and_slopes(luma, self._padded) for luma in (early, late)]
        self.fine_logs = [end[0] for end in self._ends]
        self._logs = [_halved(log_image) for log_image in self.fine_logs]
        self._brightest = max(float(np.max(self._logs)), np.log(2 * DARK_LEVEL))
        self._sketches = [self._sketch(log_image) for log_image in self._logs]
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._dis.setFinestScale(0)
        self._dis.setGradientDescentIterations(8)
        self._dis.setVariationalRefinementIterations(0)

    @cached_property
    def has_events(self) -> bool:
        times = self._times_us
        if len(times) < BUSY_EVENTS_A_PIXEL * self._size[0] * self._size[1]:
            return len(times) > 0
        silence_us = np.diff(times, prepend=self._start_us, append=self._end_us).max()
        return bool(silence_us < MAX_SILENCE * (self._end_us - self._start_us))

    @cached_property
    def is_cut(self) -> bool:
        """Neither flow nor a steady stream of events leads from one frame to the other."""
        forward = self._direct_flows[0].transpose(1, 2, 0) / BLOCK
        flow = cv2.resize(forward, self._logs[0].shape[::-1])
        if not scene_cuts.unrelated(self._logs[0], self._logs[1], flow):
            return False
        span_us = self._start_us, self._end_us
        return not (
            self.has_events
            and scene_cuts.bridge(self._times_us, *span_us, self._events.fit.agreement)
        )

    def at(self, fraction: float) -> Tensors:
        """Each of the two `guesses` has x in the early and the late frame, then y in both."""
        forward, backward = self._direct_flows
        travel = (1 - fraction) * forward - fraction * backward
        steady = [-fraction * travel, (1 - fraction) * travel]
        if self.has_events:
            events = self._events.planes_at(fraction)
            sketch = self._sketch(events[0])
            other = [self._flow(sketch, end) for end in self._sketches]
            fit = self._events.fit
            facts = fraction, 1, fit.contrast, max(fit.agreement, LEAST_AGREEMENT)
        else:
            events = np.zeros(input_shapes(self._size)["events"], np.float32)
            events[0] = cv2.addWeighted(self._logs[0], 1 - fraction, self._logs[1], fraction, 0)
            other = [-fraction * forward, (fraction - 1) * backward]
            facts = fraction, 0, 0, 0
        return {
            "early": self._ends[0],
            "late": self._ends[1],
            "events": events,
            "guesses": np.concatenate([*np.stack(steady, axis=1), *np.stack(other, axis=1)]),
            "margins": self._margins,
            "facts": np.array(facts, np.float32).reshape(-1, 1, 1),
        }

    @cached_property
    def _events(self) -> EventLogIntensity:
        return EventLogIntensity(self._logs[0], self._logs[1], *self._windows)

    def fine_estimate(self, fraction: float) -> Array:
        """Return the events' log intensity for every pixel, which is four times the work."""
        return self._fine_events.planes_at(fraction)[0]

    @cached_property
    def _fine_events(self) -> EventLogIntensity:
        early, late = self.fine_logs
        return EventLogIntensity(early, late, *self._windows, block=1)

    @cached_property
    def _direct_flows(self) -> tuple[Array, Array]:
        early, late = self._sketches
        return self._flow(early, late), self._flow(late, early)

    @cached_property
    def _margins(self) -> Array:
        """How far each cell's centre is from the frame's left, top, right and bottom."""
        width, height = self._padded
        y, x = CELL * (np.indices((height // CELL, width // CELL), np.float32) + 0.5)
        return np.stack([x, y, self._size[0] - x, self._size[1] - y])

    def _sketch(self, log_image: Array) -> Array:
        """Spread a log intensity over the 8 bits that DIS takes."""
        return cv2.convertScaleAbs(cv2.exp((log_image - self._brightest) / 2), alpha=255)

    def _flow(self, source: Array, target: Array) -> Array:
        flow = self._dis.calc(source, target, None)  # type: ignore[call-overload]
        return BLOCK * _halved(flow).transpose(2, 0, 1)


def _log_and_slopes(luma: Array, size: Size) -> Array:
    extra = 0, size[1] - luma.shape[0], 0, size[0] - luma.shape[1]
    log_image = cv2.LUT(cv2.copyMakeBorder(luma, *extra, cv2.BORDER_REPLICATE), LOG_INTENSITY)
    slopes = [cv2.Sobel(log_image, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1))]
    return np.stack([log_image, *slopes])


def _halved(planes: Array) -> Array:
    return cv2.resize(planes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
