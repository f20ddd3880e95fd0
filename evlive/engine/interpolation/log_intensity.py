"""What the events say of the log intensity between two frames, in square blocks of pixels.

An instant is given as a fraction of the interval.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from evlive.engine.cleaning.flicker import Flicker, find_flicker
from evlive.engine.cleaning.hot_pixels import hot_pixels_in
from evlive.engine.tensors.voxels import Columns
from evlive.engine.windows import Window
from evlive.packets import Array, Size, events_between, join_events

BLOCK = 2
# Spans of time, as fractions of the interval.
RECENT, UPCOMING, LEAST_SMOOTHING = 0.5, 0.25, 0.1
# A pixel fires only after a whole threshold, so one that has just fired is this much further on.
HEAD_START = 0.5
BLUR_LEFT = 0.0, 0.5, 1.0  # fractions of the exposure that a method may have left as blur
USUAL_CONTRAST, MAX_CONTRAST = 0.25, 0.8
PRIOR_EVENTS = 0.015  # a pixel; the usual contrast counts for this much data
AGREEMENTS = 0.65, 0.88  # between these, the frames come to be trusted for the contrast
MAX_IMBALANCE = 0.4
MAX_CHANGE = 3.0
MIN_LIT_FRACTION = 0.2  # of the picture; what fires in step on less is more likely a jolted object
PLANES = "estimate", "recent", "upcoming", "ends", "unexplained", "busy now", "busy"


class Count(NamedTuple):
    """Events a pixel."""

    net: Array  # ON less OFF
    total: Array

    def less(self, other: "Count") -> "Count":
        return Count(self.net - other.net, self.total - other.total)


class EventCounter:
    """Counts the events around an interval, but for those of hot pixels and flickering lamps."""

    def __init__(self, before: Window, after: Window, size: Size, block: int) -> None:
        start_us = before.frame.middle_us
        self.length_us = after.frame.middle_us - start_us
        earlier = events_between(before.events, start_us - int(RECENT * self.length_us), start_us)
        later = events_between(after.events, start_us, after.frame.end_us)
        self._events = _in_blocks(Columns.of(join_events([earlier, later]), start_us, size), block)
        self._weight = 1 / block**2
        blocks = size[0] * size[1] // block**2
        self._slots = self._events.pixel + (self._events.sign > 0) * blocks
        self._flicker = _lamps(self._events)

    def until(self, fraction: float, blur: float) -> Count:
        """Count up to an instant, averaged over a span of time around it."""
        tally = self._ramp(fraction + blur / 2, fraction - blur / 2)
        earlier = self._slots[: self._index(fraction - blur / 2)]
        np.add.at(tally.ravel(), earlier, np.float32(self._weight))
        return self._count(tally)

    def near(self, fraction: float, reach: float) -> Count:
        """Count on one side of an instant, with weights that fade to nothing at `reach` from it."""
        return self._count(self._ramp(fraction + reach, fraction))

    def _ramp(self, none: float, whole: float) -> Array:
        tally = self._events.planes(2)
        first, stop = sorted([self._index(none), self._index(whole)])
        if first < stop:
            weights = self._events.time[first:stop] - np.float32(none * self.length_us)
            weights *= np.float32(self._weight / ((whole - none) * self.length_us))
            np.add.at(tally.ravel(), self._slots[first:stop], weights)
        return tally

    def _count(self, tally: Array) -> Count:
        off, on = tally
        net = on - off
        if self._flicker:
            self._flicker.remove_from(net[None])
        return Count(net, on + off)

    def _index(self, fraction: float) -> int:
        return int(self._events.time.searchsorted(np.float32(fraction * self.length_us)))


def _lamps(events: Columns) -> Flicker | None:
    found = find_flicker(events)
    maps = found.maps if found else []
    wide = [each for each in maps if np.abs(each).sum() ** 2 > MIN_LIT_FRACTION * each.size]
    return Flicker(wide) if wide else None


def _in_blocks(events: Columns, side: int) -> Columns:
    width, height = (each // side for each in events.size)
    blocks = (
        np.arange(width * height).reshape(height, width).repeat(side, 0).repeat(side, 1).ravel()
    )
    blocks[hot_pixels_in(events)] = -1
    block = blocks[events.pixel]
    valid = block >= 0
    return replace(
        events,
        time=events.time[valid],
        pixel=block[valid],
        sign=events.sign[valid],
        size=(width, height),
    )


@dataclass(frozen=True)
class Fit:
    """How the count of events between two frames maps to their change in log intensity."""

    contrast: float  # the change that one event stands for
    imbalance: float  # the net count that an event adds with no change, as noise does
    agreement: float  # their correlation

    @classmethod
    def of(cls, change: Array, count: Count, weight: Array) -> Self:
        columns = np.stack([change, *count]).reshape(3, -1)
        weight = weight.ravel() / weight.sum()
        # Without their means, since auto-exposure changes frames and fires no event.
        columns -= np.einsum("ap,p->a", columns, weight)[:, None]
        moments = np.einsum("ap,bp->ab", columns * weight, columns).astype(float)
        moments[:2, :2] += PRIOR_EVENTS * np.outer([USUAL_CONTRAST, 1], [USUAL_CONTRAST, 1])
        moments[2, 2] += 0.25  # nor is there an imbalance without data
        imbalance = np.linalg.solve(moments[::2, ::2], moments[::2, 1])[1]
        imbalance = float(np.clip(imbalance, -MAX_IMBALANCE, MAX_IMBALANCE))
        balanced = np.array([0, 1, -imbalance])
        spreads = np.sqrt([moments[0, 0], balanced @ moments @ balanced])
        agreement = float(moments[0] @ balanced / spreads.prod())
        # A regression would shrink the contrast wherever little has changed between the frames.
        return cls(min(float(spreads[0] / spreads[1]), MAX_CONTRAST), imbalance, agreement)

    def change(self, count: Count) -> Array:
        return cv2.addWeighted(
            count.net, self.contrast, count.total, -self.contrast * self.imbalance, 0
        )


class Progress(NamedTuple):
    gained: Array  # log intensity, since some time before the interval
    total: Array
    recent: Count


class EventLogIntensity:
    """Carries the log intensity from one frame to the next along the events.

    What they leave unexplained is spread over each block's own events, which also undoes uneven
    thresholds and steady noise. The estimate has as much motion blur as the frames were left with.
    """

    def __init__(
        self, early: Array, late: Array, before: Window, after: Window, block: int = BLOCK
    ) -> None:
        self._early = early
        self._least_blur = LEAST_SMOOTHING * block / BLOCK  # finer pictures show a smear sooner
        self._change = late - early
        self._counter = EventCounter(
            before, after, (block * early.shape[1], block * len(early)), block
        )
        exposure_us = min(before.frame.exposure_us, after.frame.exposure_us)
        self._blur, self.fit = self._best_fit(exposure_us / self._counter.length_us)
        if self.fit.agreement < AGREEMENTS[1]:
            self.fit = self._refitted()
        self._first, last = (self._progress(fraction, self._blur) for fraction in (0, 1))
        self._ends = [self.fit.change(end.recent) for end in (self._first, last)]
        self._total = last.total - self._first.total
        self._unexplained = self._change - (last.gained - self._first.gained)

    def planes_at(self, fraction: float) -> Array:
        """Return the PLANES."""
        now = self._progress(fraction, max(self._blur, self._least_blur))
        upcoming = self._counter.near(fraction, UPCOMING)
        spent = (now.total - self._first.total + fraction / 2) / (self._total + 0.5)
        gained = now.gained - self._first.gained + spent * self._unexplained
        # Light that swings between the frames is not shown: the picture would pulse.
        gained -= np.median((gained - fraction * self._change)[::3, ::3])
        return np.stack(
            [
                self._early + gained.clip(-MAX_CHANGE, MAX_CHANGE),
                self.fit.change(now.recent),
                self.fit.change(upcoming),
                cv2.addWeighted(self._ends[0], 1 - fraction, self._ends[1], fraction, 0),
                self._unexplained,
                _busyness(now.recent.total + upcoming.total),
                _busyness(self._total),
            ]
        )

    def _best_fit(self, exposure: float) -> tuple[float, Fit]:
        brightness = np.exp(self._early + self._change / 2)  # dark pixels are mostly noise
        fits = {}
        for left in BLUR_LEFT if exposure > 2 * LEAST_SMOOTHING else [1]:
            blur = left * exposure
            count = self._counter.until(1, blur).less(self._counter.until(0, blur))
            fits[blur] = Fit.of(self._change, count, brightness)
        return max(fits.items(), key=lambda each: each[1].agreement)

    def _refitted(self) -> Fit:
        """A vibration can leave two frames alike. Then the contrast is the one at which the events
        only move the picture's detail: too low a one would fade it, and too high a one add to it.
        """
        detail = _detail(self._early)
        first = self._counter.until(0, self._blur)
        erased = PRIOR_EVENTS * USUAL_CONTRAST
        power = PRIOR_EVENTS
        for fraction in 0.25, 0.5, 0.75:
            net = _detail(self._counter.until(fraction, self._blur).less(first).net)
            erased -= 2 * float((net * detail).mean())
            power += float((net * net).mean())
        moving = float(np.clip(erased / power, self.fit.contrast, MAX_CONTRAST))
        contrast = np.interp(self.fit.agreement, AGREEMENTS, [moving, self.fit.contrast])
        return replace(self.fit, contrast=float(contrast))

    def _progress(self, fraction: float, blur: float) -> Progress:
        count = self._counter.until(fraction, blur)
        recent = self._counter.near(fraction, -RECENT)
        ahead = self.fit.change(recent).clip(-self.fit.contrast, self.fit.contrast)
        return Progress(self.fit.change(count) + HEAD_START * ahead, count.total, recent)


def _detail(plane: Array) -> Array:
    return plane - cv2.blur(plane, (15, 15))


def _busyness(total: Array) -> Array:
    """Squash a count of events into 0 to 1."""
    return total / (total + 2)
