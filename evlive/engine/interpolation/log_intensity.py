"""What the events say of the log intensity between two frames.

An instant is given as a fraction of the interval.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from evlive.engine.cleaning.flicker import Flicker, find_flicker
from evlive.engine.cleaning.hot_pixels import hot_pixels_in
from evlive.engine.interpolation.holes import Span
from evlive.engine.motion.paths import halved
from evlive.engine.sensor.integral import USUAL_LAG_US, binned, log_levels
from evlive.engine.tensors.voxels import Columns
from evlive.engine.windows import Window
from evlive.packets import Array, Size, events_between, join_events

BLOCK = 2
STEPS = 16  # the events of an interval are summed up to this many instants
RECENT, UPCOMING = 0.25, 0.125  # as fractions of the interval
BLUR_LEFT = 0.0, 0.5, 1.0  # fractions of the exposure that a method may have left as blur
BLUR_KEPT = 0.5  # of that, in the estimate; with none, its sharpness would jump at each frame
LAG_US = USUAL_LAG_US // 2  # over steps this short, the pixels' lead makes up for the rest
MAX_CHANGE = 3.0
HOLE_EVENTS = 50  # a hole takes as much of the unexplained change as this many events would
MIN_LIT_FRACTION = 0.2  # of the picture; what fires in step on less is more likely a jolted object
NEARBY, AROUND = np.ones((3, 3), np.uint8), np.ones((21, 21), np.uint8)
AREA = 5, 5
LEAST_ERROR = 0.05  # in log intensity
DOUBTED = 0.3  # times the error; such light is dropped, and one error more is kept whole
DIM = 0.25, 0.35  # of full scale, with the dark level; between these, light ceases to be dim
FEW_EVENTS = 0.5  # a pixel; fewer are noise, and no fast edge
GLINT = 0.5  # in log intensity; what is so much brighter than its neighbours is no speckle
SPARSE = np.s_[::79]  # of the pixels in a row; a regular grid could fall on a fence's bars alone
PLANES = "estimate", "recent", "upcoming", "ends", "unexplained", "busy now", "busy"
PIXEL_PLANES = "estimate", "busy before", "busy after", "slope", "unexplained", "speckle"


class Series:
    """Planes at even steps of time, which reach `margin` steps before the interval."""

    def __init__(self, planes: Sequence[Array] | Array, margin: int) -> None:
        self._planes = planes
        self._margin = margin

    def at(self, fraction: float, blur: float = 0) -> Array:
        """Return the mean over a span of time around an instant."""
        count = max(round(blur * STEPS), 1)
        before, part = divmod(self._margin + STEPS * fraction - (count - 1) / 2, 1)
        last = len(self._planes) - 1
        first, *inner, final = (
            self._planes[min(max(int(before) + step, 0), last)] for step in range(count + 1)
        )
        total = cv2.addWeighted(first, (1 - part) / count, final, part / count, 0)
        for plane in inner:
            cv2.scaleAdd(plane, 1 / count, total, total)
        return total

    def between(self, start: float, end: float) -> Array:
        return self.at(end) - self.at(start)

    def halved(self) -> "Series":
        return Series([halved(each) for each in self._planes], self._margin)


class EventLogIntensity:
    """Carries the log intensity from one frame to the next along the events.

    What they leave unexplained is spread over each pixel's own events, which also undoes uneven
    thresholds and steady noise. Where there is a `hole`, it is put there instead.
    """

    def __init__(
        self, early: Array, late: Array, before: Window, after: Window, hole: Span | None
    ) -> None:
        self._early, self._change, self._hole = early, late - early, hole
        length_us = after.frame.middle_us - before.frame.middle_us
        exposure = min(before.frame.exposure_us, after.frame.exposure_us, length_us) / length_us
        reach = math.ceil(STEPS * exposure / 2)
        margin = max(reach, round(STEPS * RECENT))
        fractions = np.arange(-margin - 1, STEPS + reach + 1) / STEPS
        edges_us = before.frame.middle_us + LAG_US + length_us * fractions
        steps = _cleaned_steps(before, after, edges_us, (early.shape[1], len(early)))
        self._levels = Series(log_levels(steps, after.contrast), margin)
        counts = np.abs(steps, out=steps)
        counts *= np.float32(1 / after.contrast.mean)
        for index in range(1, len(counts)):
            counts[index] += counts[index - 1]
        self._counts = Series(counts, margin)
        self._block_levels, self._block_counts = self._levels.halved(), self._counts.halved()

        self.agreement, self.blur = max(
            (self._agreement(left * exposure), left * exposure)
            for left in (BLUR_LEFT if reach > 1 else [0])
        )
        self._first = self._levels.at(0, self.blur)
        self._unexplained = self._change - (self._levels.at(1, self.blur) - self._first)
        self._first_count = self._counts.at(0, self.blur)
        self._count = self._counts.at(1, self.blur) - self._first_count

    def at(self, fraction: float) -> tuple[Array, Array]:
        """Return the PLANES, for every block, and the PIXEL_PLANES."""
        levels, counts = self._block_levels, self._block_counts
        estimate, count = self._estimated(fraction)
        start, end, *constant = self._constant_planes
        blocks = [
            halved(estimate),
            levels.between(fraction - RECENT, fraction),
            levels.between(fraction, fraction + UPCOMING),
            cv2.addWeighted(start, 1 - fraction, end, fraction, 0),
            constant[0],
            _busyness(counts.between(fraction - RECENT, fraction + UPCOMING)),
            constant[1],
        ]
        checked = self._checked(estimate)
        speckle = checked - cv2.GaussianBlur(cv2.medianBlur(checked, 3), (3, 3), 0.6)
        removed = speckle * self._unevenness * (speckle < GLINT)
        pixels = [
            checked - removed,
            _busyness(count),
            _busyness(self._count - count),
            self._levels.between(fraction - 1 / STEPS, fraction + 1 / STEPS),
            self._unexplained,
            speckle - removed,
        ]
        return np.stack(blocks), np.stack(pixels)

    def estimate_at(self, fraction: float) -> Array:
        return self._estimated(fraction)[0]

    def _estimated(self, fraction: float) -> tuple[Array, Array]:
        """Return the log intensity, and the count of events so far."""
        gained = self._levels.at(fraction, BLUR_KEPT * self.blur) - self._first
        count = self._counts.at(fraction, self.blur) - self._first_count
        # Time counts for half an event, so that a pixel without any fades evenly.
        spent, whole = fraction / 2, 0.5
        if self._hole:
            spent += HOLE_EVENTS * float(np.interp(fraction, self._hole, (0, 1)))
            whole += HOLE_EVENTS
        cv2.accumulateProduct((count + spent) / (self._count + whole), self._unexplained, gained)
        # Light that swings between the frames is not shown: the picture would pulse.
        # An object moves the mean alone, and a fence the median.
        swing = gained.ravel()[SPARSE] - fraction * self._change.ravel()[SPARSE]
        swing.partition(len(swing) // 2)
        gained -= sorted([0, swing[len(swing) // 2], swing.mean()])[1]
        return self._early + gained.clip(-MAX_CHANGE, MAX_CHANGE, out=gained), count

    def _checked(self, estimate: Array) -> Array:
        """Light that neither frame shows nearby stands only if it is well above the events' error.

        That error is how far they miss the late frame, coming from the early one. Only a whole
        area may be brighter than all that the frames show around it.
        """
        darkest, brightest, error, ceiling = self._bounds
        estimate = np.minimum(estimate, np.maximum(ceiling, cv2.blur(estimate, AREA)))
        within = np.minimum(np.maximum(estimate, darkest), brightest)
        excess = estimate - within
        strength = np.abs(cv2.GaussianBlur(excess, (3, 3), 0)) / error  # lone pixels are noise
        strength -= DOUBTED
        return cv2.accumulateProduct(excess, strength.clip(0, 1, out=strength), within)

    @cached_property
    def _bounds(self) -> tuple[Array, Array, Array, Array]:
        late = self._early + self._change
        brightest = cv2.dilate(np.maximum(self._early, late), NEARBY)
        return (
            cv2.erode(np.minimum(self._early, late), NEARBY),
            brightest,
            cv2.blur(np.abs(self._unexplained), AREA) + np.float32(LEAST_ERROR),
            cv2.dilate(brightest, AROUND),
        )

    @cached_property
    def _unevenness(self) -> Array:
        """From 0 to 1. In dim light pixels answer at different times, which frays a fast edge."""
        brightness = cv2.blur(
            cv2.exp(np.maximum(self._early, self._early + self._change)), AROUND.shape
        )
        dimness = ((DIM[1] - brightness) / (DIM[1] - DIM[0])).clip(0, 1)
        return dimness * np.minimum(self._count, cv2.blur(self._count, AREA) - FEW_EVENTS).clip(
            0, 1
        )

    @cached_property
    def _constant_planes(self) -> list[Array]:
        ends = [self._block_levels.between(end - RECENT, end) for end in (0, 1)]
        return [*ends, halved(self._unexplained), _busyness(halved(self._count))]

    def _agreement(self, blur: float) -> float:
        """Return the correlation of the events with the frames' change."""
        gained = self._block_levels.at(1, blur) - self._block_levels.at(0, blur)
        change = halved(self._change)
        weight = cv2.exp(halved(self._early) + change / 2)  # dark pixels are mostly noise
        # Without their means, since auto-exposure changes frames and fires no event.
        first, second = (each - np.average(each, weights=weight) for each in (gained, change))
        powers = [float((weight * each * each).sum()) for each in (first, second)]
        return float((weight * first * second).sum()) / (math.sqrt(math.prod(powers)) + 1e-9)


def _cleaned_steps(before: Window, after: Window, edges_us: Array, size: Size) -> Array:
    """Sum the change between each two edges, but for that of hot pixels and flickering lamps."""
    start_us = before.frame.middle_us
    earlier = events_between(before.events, int(edges_us[0]), start_us)
    later = events_between(after.events, start_us, after.frame.end_us)
    events = Columns.of(join_events([earlier, later]), start_us, size)
    steps = binned(events, edges_us, after.contrast.on, -after.contrast.off)
    hot = hot_pixels_in(events)
    steps.reshape(len(steps), -1)[:, hot] = 0
    if lamps := _lamps(events):
        lamps.remove_from(steps)
    return steps


def _lamps(events: Columns) -> Flicker | None:
    found = find_flicker(events)
    maps = found.maps if found else []
    wide = [each for each in maps if np.abs(each).sum() ** 2 > MIN_LIT_FRACTION * each.size]
    return Flicker(wide) if wide else None


def _busyness(total: Array) -> Array:
    """Squash a count of events into 0 to 1."""
    return total / (total + 2)
