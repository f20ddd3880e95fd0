"""The HDR network's inputs, for the engine and for training.

Its state is the log intensity that a frame without limits would hold, motion blur included.
"""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from evlive.engine.cleaning.events import EventCleaner, Pixels
from evlive.engine.cleaning.flicker import Flicker, find_flicker
from evlive.engine.motion.paths import band_passed, halved, refined_flow
from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast
from evlive.engine.sensor.integral import USUAL_LAG_US
from evlive.engine.tensors.voxels import Columns, voxel_grid
from evlive.engine.windows import Window
from evlive.images import block_means, grey
from evlive.models.recipe import Tensors
from evlive.packets import Array, Frame, Size

FLOOR = 0.001  # of full scale; it is added before the logarithm
MIDTONE = -1.0  # a log intensity between black and white
CELL, FLOW_CELL = 8, 16  # pixels a side that share a test for motion, and a flow vector
MEMORY_CHANNELS = 14
# Grey levels over which trust in the frame rises: above black, and below the saturation level.
SHADOW_RAMP, HIGHLIGHT_RAMP = (5, 22), (4, 16)
OVER_NOISE = 8  # grey levels; a single pixel that stands out by more is detail
MAX_LOG_CHANGE = 5.0
# The imbalance between ON and OFF. Its prior weighs as much as this change at every pixel.
BALANCE_MEMORY, BALANCE_PRIOR, MAX_IMBALANCE = 0.98, 0.01, 0.45
BALANCE_LIMIT = 3  # events; a window that comes into view must not pass for an imbalance
BALANCE_RATE = 0.5  # at which it passes into thresholds that were not measured
MIN_CANCELLED = 1.0  # events a pixel and frame; a shutter's bursts are fewer than a lamp's
# Each pixel's own imbalance is half believed after this much unsigned change under a lamp.
LAMP_MEMORY, LAMP_PRIOR = 0.98, 12.0
STEADY_PARTS = np.array([0.3, 0.3, 0.1], np.float32)  # of a change: first, last, and left over
STILL_TRUST, LONE_TRUST = 0.35, 0.3
MOTION_MEMORY = 0.75
MOTION_SCORES, ONGOING_SCORES = (3.3, 4.5), (1.0, 2.0)  # standard deviations over noise
CAMERA_MOTION = 0.15, 0.35  # where these fractions of the cells move, all of them do
CAMERA_STIFFNESS = 25  # of the flow; under that motion it is smooth, and its noise only harms
RIGHT_AND_BELOW = np.array([[0, 1], [1, 0]], np.float32)
GREYS = np.arange(256, dtype=np.float32)


def padded(size: Size) -> Size:
    width, height = (max(-(-side // FLOW_CELL), 2) * FLOW_CELL for side in size)
    return width, height


def input_shapes(size: Size) -> dict[str, tuple[int, int, int]]:
    """`size` is a padded one."""
    width, height = size
    return {
        "events": (6, height, width),
        "frame": (3, height, width),
        "moving": (1, height // CELL, width // CELL),
        "flow": (2, height // 2, width // 2),
        "level": (1, height, width),
        "memory": (MEMORY_CHANNELS, height // 2, width // 2),
    }


def padded_luma(frame: Frame) -> Array:
    right, below = np.subtract(padded(frame.size), frame.size).tolist()
    return cv2.copyMakeBorder(grey(frame.image), 0, below, 0, right, cv2.BORDER_REPLICATE)


def ramp(values: Array, ends: tuple[float, float]) -> Array:
    return ((values - np.float32(ends[0])) / np.float32(ends[1] - ends[0])).clip(0, 1)


def frame_planes(luma: Array, saturation: int) -> Array:
    """Return the log intensity, smoothed in shadows; the noise taken out; and the trust."""
    luma = np.minimum(luma, np.uint8(saturation))  # this flattens the pattern of clipped areas
    brightness = cv2.max(cv2.medianBlur(luma, 3), cv2.subtract(luma, OVER_NOISE))  # type: ignore[call-overload]
    lit = cv2.LUT(brightness, ramp(GREYS, SHADOW_RAMP))
    raw = luma.astype(np.float32)
    # Only dark pixels are averaged, or a bright neighbour would glow into the shadow.
    dark = 1 - lit
    smooth = cv2.blur(raw * dark, (5, 5)) / (cv2.blur(dark, (5, 5)) + np.float32(1e-4))
    noise = (raw - smooth) * dark
    level = cv2.log((raw - noise) * np.float32(1 / 255) + np.float32(FLOOR))
    trust = lit * cv2.LUT(luma, ramp(saturation - GREYS, HIGHLIGHT_RAMP))
    return np.stack([level, noise / np.float32(4), trust])


def window_planes(events: Tensors, luma: Array, saturation: int) -> Tensors:
    """Add the frame's planes to those of its events."""
    frame = frame_planes(luma, saturation)
    trust, moving = frame[2], cv2.resize(events["moving"][0], luma.shape[::-1])
    # In a shadow that stands still, the peaks of the frames' noise would gather as speckle.
    is_kept = trust >= STILL_TRUST * (1 - moving)
    # A lone pixel below white may be noise or dust. Under motion, the network can tell.
    is_kept &= cv2.blur(trust, (3, 3)) >= LONE_TRUST * moving
    trust *= is_kept
    return events | {"frame": frame}


def as_steady_motion(grid: Array) -> None:
    """Fill in the other planes of a change as steady motion would."""
    np.multiply.outer(STEADY_PARTS, grid[0], out=grid[1:4])
    np.abs(grid[0], out=grid[4])


class EventPlanes:
    """Turns each window's events into changes of log intensity, for frames like `frame`."""

    def __init__(self, frame: Frame, hot_pixels: Pixels = ()) -> None:
        self._size = padded(frame.size)
        self._cleaner = EventCleaner(["hot clusters"], frame, self._size, hot_pixels)
        self._counted_until_us = frame.timestamp_us
        self._left_over, self._recent = np.zeros((2, *self._size[::-1]), np.float32)
        self._under_lamp = np.zeros((2, *self._size[::-1]), np.float32)  # net and unsigned change
        self._was_moving = np.zeros(input_shapes(self._size)["moving"][1:], bool)
        self._imbalance = self._evidence = self._skew = 0.0

    def update(self, window: Window) -> Tensors:
        """The planes of "events" are the change since the previous frame, its first and last part,
        the change that is left for the next, the unsigned change, and the imbalance taken out.
        """
        frame, contrast = window.frame, self._balanced(window.contrast)
        start_us, self._counted_until_us = self._counted_until_us, frame.end_us
        opened_us = max(min(frame.timestamp_us + USUAL_LAG_US, frame.end_us), start_us)
        events = Columns.of(window.events, start_us, self._size)
        steps = events.sign * np.float32(contrast.mean)
        steps += np.float32((contrast.on - contrast.off) / 2)
        weighted = replace(events, sign=steps)
        grid = events.planes(6)
        change, early, late, left_over, unsigned, imbalance = grid
        # An event within an exposure changes that frame in part, and the next by the rest.
        grid[:3] = voxel_grid(weighted, start_us, opened_us, 3)[[1, 0, 2]]
        weighted.spread(opened_us, frame.end_us, grid[2:4])
        new = slice(events.index_at(start_us), None)
        np.add.at(unsigned.ravel(), events.pixel[new], np.abs(steps[new]))
        counts = grid[:4].sum(axis=0, keepdims=True) / np.float32(contrast.mean)
        self._cleaner.learn(events, start_us, counts)
        self._cleaner.cleaned(grid[:5])
        early += self._left_over
        self._left_over = left_over.copy()
        change += early
        change += late
        cancelled = float((unsigned[::4, ::4] - np.abs(change[::4, ::4])).mean()) / contrast.mean
        if cancelled > MIN_CANCELLED and (flicker := find_flicker(events)):
            self._remove_lamp(flicker, grid)
            counts[0] = change / np.float32(contrast.mean)
        else:
            self._learn_imbalance(change[::2, ::2], unsigned[::2, ::2], contrast.mean)
            np.multiply(unsigned, np.float32(self._imbalance), out=imbalance)
            change -= imbalance
        grid.clip(-MAX_LOG_CHANGE, MAX_LOG_CHANGE, out=grid)
        return {"events": grid, "moving": self._moving(counts[0])[None]}

    def _balanced(self, contrast: Contrast) -> Contrast:
        """Where the frames gave no thresholds, the events at least give their ratio."""
        if contrast != USUAL_CONTRAST:
            return contrast
        part = BALANCE_RATE * self._imbalance
        self._imbalance -= part
        self._skew = min(max(self._skew + part, -MAX_IMBALANCE), MAX_IMBALANCE)
        # Real cameras whose thresholds differ have the usual one and a coarser one.
        scale = contrast.mean * (1 + abs(self._skew))
        return Contrast(scale / (1 + self._skew), scale / (1 - self._skew))

    def _remove_lamp(self, flicker: Flicker, grid: Array) -> None:
        """A lamp's many events would cancel, but each pixel's own two thresholds differ."""
        change, unsigned = grid[0], grid[4]
        flicker.remove_from(grid[:1])
        self._under_lamp *= np.float32(LAMP_MEMORY)
        net, total = self._under_lamp
        drift = unsigned * net * total / (total * total + np.float32(LAMP_PRIOR**2))
        net += change
        total += unsigned
        change -= drift
        as_steady_motion(grid)  # the other planes show the lamp and not the scene

    def _learn_imbalance(self, change: Array, unsigned: Array, threshold: float) -> None:
        """A scene does not brighten for ever. Clipped frames cannot tell the thresholds apart."""
        limit = BALANCE_LIMIT * threshold
        excess = (change - np.float32(self._imbalance) * unsigned).clip(-limit, limit)
        self._evidence = BALANCE_MEMORY * self._evidence + float(np.minimum(unsigned, limit).mean())
        step = float(excess.mean()) / (self._evidence + BALANCE_PRIOR)
        self._imbalance = min(max(self._imbalance + step, -MAX_IMBALANCE), MAX_IMBALANCE)

    def _moving(self, counts: Array) -> Array:
        """Test each cell for motion: an edge makes neighbours fire alike, and noise does not."""
        counts = counts.clip(-2, 2)
        cv2.addWeighted(self._recent, MOTION_MEMORY, counts, 1, 1e-6, self._recent)
        own = self._recent - cv2.blur(self._recent, (9, 9))
        neighbours = cv2.filter2D(own, -1, RIGHT_AND_BELOW, anchor=(0, 0))
        moving = ramp(_standard_scores(own * neighbours), MOTION_SCORES)
        # The recent events outlast a motion, so the newest must agree with them too.
        moving *= ramp(_standard_scores(counts * neighbours), ONGOING_SCORES)
        everywhere = ramp(moving.mean(keepdims=True), CAMERA_MOTION)
        moving = cv2.dilate(moving, np.ones((3, 3), np.uint8))
        # Noise passes the test now and then, but weakly, and hardly twice in a row.
        is_confirmed, self._was_moving = (moving == 1) | self._was_moving, moving > 0
        return np.maximum(moving * is_confirmed, everywhere)


def _standard_scores(products: Array) -> Array:
    """Return how far their sum, around each cell, lies above what random signs would give."""
    total, power = (
        CELL**2 * cv2.boxFilter(block_means(each, CELL), -1, (3, 3), None, (-1, -1), False, 0)
        for each in (products, products * products)
    )
    return total / np.sqrt(np.abs(power) + 1)


def no_flow(size: Size) -> Array:
    return np.zeros((size[1] // FLOW_CELL, size[0] // FLOW_CELL, 2), np.float32)


def flow_to(level: Array, planes: Tensors, guess: Array) -> Array:
    """Return where each cell was in the previous log intensity, in half-resolution pixels."""
    frame = planes["frame"]
    refined = partial(refined_flow, stiffness=1 + CAMERA_STIFFNESS * float(planes["moving"].min()))
    counted = level + planes["events"][0]
    counted += frame[2] * (frame[0] - counted)
    now, before = halved(counted), halved(level)
    coarse = refined(band_passed(halved(now)), band_passed(halved(before)), guess / 2)
    return refined(band_passed(now), band_passed(before), 2 * coarse)


def dense(flow: Array, size: Size) -> Array:
    return np.stack([cv2.resize(each, (size[0] // 2, size[1] // 2)) for each in cv2.split(flow)])
