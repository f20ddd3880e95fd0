"""Correlates the change between two frames with the events between them.

The change in log brightness from one frame to the next must match the signed count of events. That
count is linear in the events' time bins, so a few sums of a pair can score any offset and exposure.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.engine.sensor.contrast import LOG_INTENSITY, may_be_saturated
from evlive.engine.timing.timing import FLIPS, Flip
from evlive.images import grey
from evlive.packets import Array, Frame, Size, events_between, index_at

BINS = 128
MOST_PIXELS = 2500
MIN_REACH_US = 50_000  # offsets are sought this far each way, or a whole frame interval
MIN_SIDE = 32  # optical flow needs it
# A pair counts if this many pixels change by so many grey levels, and so much in log brightness.
MIN_CHANGED_PIXELS = 60
SLIGHT_CHANGE = 4, 0.06
CLEAR_CHANGE = 8, 0.2
MAX_SATURATED = 0.25  # of the pixels that are compared
# Events that correlate this well with the frames are theirs; chance and texture stay below it.
STRONG_CORRELATION = 0.6
MAX_SHIFT = 3  # pixels by which events are sought beside the frames' edges
_STEPS = range(-MAX_SHIFT, MAX_SHIFT + 1)
SHIFTS = sorted(((x, y) for x in _STEPS for y in _STEPS), key=lambda each: np.hypot(*each))
NO_SHIFT = SHIFTS[0]

Shift = tuple[int, int]


@dataclass(frozen=True)
class PairCorrelation:
    """Times count from the first frame's middle. Sums run over pixels where the scene changes."""

    bin_times_us: Array
    with_change: Array  # each bin's counts times the frames' change, of length 1, for all SHIFTS
    with_bins: Array  # each bin's counts times each other's
    interval_us: int
    exposures_us: tuple[int, int]  # 0 where a frame states none
    speed: float  # in pixels a microsecond
    is_fast: bool  # a working camera must have fired events
    flip: Flip

    def correlations(self, offsets_us: Array, exposure_us: float = 0) -> Array:
        """Return them for each offset and shift. `exposure_us` stands in for unstated exposures."""
        first, second = self._fractions_after(offsets_us, exposure_us)
        weights = first - second
        energy = np.einsum("ob,ob->o", weights @ self.with_bins, weights)
        return weights @ self.with_change / np.sqrt(energy.clip(1e-3))[:, None]

    def correlations_apart(self, offsets_us: Array, exposure_us: float, shift: Shift) -> Array:
        """Return them for each offset of the first frame, and each of the second."""
        first, second = self._fractions_after(offsets_us, exposure_us)
        change = self.with_change[:, SHIFTS.index(shift)]
        early, late = first @ self.with_bins, second @ self.with_bins
        energy = (early * first).sum(1)[:, None] + (late * second).sum(1) - 2 * early @ second.T
        return ((first @ change)[:, None] - second @ change) / np.sqrt(energy.clip(1e-3))

    def _fractions_after(self, offsets_us: Array, exposure_us: float) -> tuple[Array, Array]:
        """An event counts by how much more of the second exposure than of the first follows it."""
        times = (self.bin_times_us - offsets_us[:, None]).astype(np.float32)
        bin_us = self.bin_times_us[1] - self.bin_times_us[0]
        first, second = (float(np.hypot(each or exposure_us, bin_us)) for each in self.exposures_us)
        return (times / first).clip(-0.5, 0.5), ((times - self.interval_us) / second).clip(
            -0.5, 0.5
        )


def reach_of(interval_us: int) -> int:
    return max(interval_us, MIN_REACH_US)


def margin_of(interval_us: int) -> int:
    """Return how far beyond a pair's middles its events matter."""
    return reach_of(interval_us) + interval_us // 2


def mean_correlations(
    pairs: Sequence[PairCorrelation], offsets_us: Array, exposure_us: float
) -> Array:
    return np.mean([pair.correlations(offsets_us, exposure_us) for pair in pairs], axis=0)


class FramePair:
    """Two frames in a row, whose events are expected `offset_us` late."""

    def __init__(self, before: Frame, after: Frame, sensor: Size, offset_us: int = 0) -> None:
        self._frames = before, after
        self._sensor = sensor
        self._offset_us = offset_us
        self._interval_us = after.middle_us - before.middle_us
        self.start_us = before.middle_us + offset_us - margin_of(self._interval_us)
        self.end_us = after.middle_us + offset_us + margin_of(self._interval_us)
        self.shows_change = False
        if self._interval_us > 0 and _are_alike(before, after) and min(after.size) >= MIN_SIDE:
            self._compare(grey(before.image), grey(after.image))

    def _compare(self, before: Array, after: Array) -> None:
        self._images = before, after
        self._change = cv2.LUT(after, LOG_INTENSITY) - cv2.LUT(before, LOG_INTENSITY)
        self._change -= np.median(self._change[::8, ::8])  # auto-exposure fires no event
        self._strength = np.abs(cv2.blur(self._change, (3, 3)))
        self._levels = cv2.absdiff(cv2.blur(after, (3, 3)), cv2.blur(before, (3, 3)))
        self.shows_change = self._changes_by(*SLIGHT_CHANGE)

    def _changes_by(self, levels: int, log_change: float) -> bool:
        changed = (self._levels >= levels) & (self._strength >= log_change)
        return bool(np.count_nonzero(changed) >= MIN_CHANGED_PIXELS)

    def is_covered_by(self, events: Array) -> bool:
        """A hole in the events, or their end, says nothing of those that there are."""
        edges = np.linspace(0, self._interval_us, 5) + self._frames[0].middle_us + self._offset_us
        return bool(np.diff([index_at(events, edge) for edge in edges.tolist()]).all())

    def correlated(self, events: Array, flips: Sequence[Flip] = FLIPS) -> PairCorrelation:
        """Mirror the events in the first of these ways that convinces, or else in the first."""
        events = events_between(events, self.start_us, self.end_us)
        pixels = self._changing_pixels()
        motion = self._motion_at(pixels)
        reach_us = reach_of(self._interval_us)
        offsets_us = self._offset_us + np.linspace(-reach_us, reach_us, 41)
        tried = []
        for flip in flips:
            tried.append(self._summed(events, pixels, motion, flip))
            fits = [np.abs(each.correlations(offsets_us)).max() for each in (tried[0], tried[-1])]
            # A scene that is nearly symmetric fits its mirror image a little.
            if fits[1] >= STRONG_CORRELATION and (len(tried) == 1 or fits[1] > 1.5 * fits[0]):
                return tried[-1]
        return tried[0]

    def _changing_pixels(self) -> Array:
        """Whole regions, since pixels that an edge has just left or not yet reached tell too."""
        activity = cv2.blur(self._strength, (7, 7)).ravel()
        pixels = np.flatnonzero(activity > 0.4 * np.percentile(activity[::7], 99.5))
        return pixels[np.linspace(0, len(pixels) - 1, min(len(pixels), MOST_PIXELS), dtype=np.intp)]

    def _motion_at(self, pixels: Array) -> float:
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        flow = estimator.calc(*self._images, None)  # type: ignore[call-overload]
        return float(np.median(np.hypot(*flow.reshape(-1, 2)[pixels].T)))

    def _summed(self, events: Array, pixels: Array, motion: float, flip: Flip) -> PairCorrelation:
        before, after = self._frames
        bin_us = (self.end_us - self.start_us) / BINS
        rows = self._rows_of(pixels, flip)[events["y"], events["x"]]
        chosen = np.flatnonzero(rows >= 0)
        chosen = chosen[rows[chosen].argsort(kind="stable")]
        rows = rows[chosen].astype(np.intp)
        times = (events["timestamp"][chosen] - self.start_us) / bin_us
        counts = _level_steps(rows, times, events["polarity"][chosen] * 2.0 - 1, len(pixels))
        trust = _trust_in(np.bincount(rows, minlength=len(pixels)))
        # What all pixels share is a lamp's flicker or a change of exposure.
        counts -= trust @ counts / trust.sum()
        counts *= trust[:, None]
        change = self._change_beside(pixels)
        change = (change - trust @ change / trust.sum()) * trust[:, None]
        return PairCorrelation(
            self.start_us - before.middle_us + (np.arange(BINS) + 0.5) * bin_us,
            counts.T @ change / np.linalg.norm(change, axis=0).clip(1e-6),
            counts.T @ counts,
            self._interval_us,
            (before.exposure_us, after.exposure_us),
            motion / self._interval_us,
            motion >= 1 and self._changes_by(*CLEAR_CHANGE) and not self._is_saturated_at(pixels),
            flip,
        )

    def _is_saturated_at(self, pixels: Array) -> bool:
        """Events go on where both frames are clipped, so there the two cannot agree."""
        return bool(may_be_saturated(np.minimum(*self._images)).take(pixels).mean() > MAX_SATURATED)

    def _change_beside(self, pixels: Array) -> Array:
        """Return the change that each pixel's events stand for, under each of the SHIFTS."""
        padded = np.pad(self._change, MAX_SHIFT, "edge")
        y, x = np.divmod(pixels, self._change.shape[1])
        width = padded.shape[1]
        steps = [(MAX_SHIFT - down) * width + MAX_SHIFT - right for right, down in SHIFTS]
        return padded.take((y * width + x)[:, None] + steps)

    def _rows_of(self, pixels: Array, flip: Flip) -> Array:
        """Map each place at which an event may be to its row in the sums, or to -1."""
        frame = self._frames[0]
        rows = np.full(self._sensor[::-1], -1, np.int16)
        y, x = np.divmod(pixels, frame.size[0])
        rows[y + frame.position[1], x + frame.position[0]] = np.arange(len(pixels))
        return rows[:: -1 if "y" in flip else 1, :: -1 if "x" in flip else 1]


def _are_alike(before: Frame, after: Frame) -> bool:
    return (before.size, before.position) == (after.size, after.position)


def _level_steps(rows: Array, times: Array, signs: Array, row_count: int) -> Array:
    """Bin each pixel's changes of level. Events are sorted by row, and then by time in bins.

    A pixel that turns round passes its last event's level again without firing. Left out, that
    step makes the events of a slow scene seem 5 to 15 ms late; it is put where the pace suggests.
    """
    has_previous = np.diff(rows, prepend=-1) == 0
    since_previous = np.where(has_previous, np.diff(times, prepend=0), times)
    turns = np.where(has_previous, signs != np.roll(signs, 1), 0.5)
    goes_on = np.roll(turns == 0, -1)
    pace = np.where(goes_on, np.roll(since_previous, -1), np.inf)
    silent_times = times - np.minimum(pace, since_previous / 2)
    steps = np.zeros(row_count * BINS, np.float32)
    for when, weights in (times, signs), (silent_times, signs * turns):
        np.add.at(steps, rows * BINS + when.astype(np.intp), weights.astype(np.float32))
    return steps.reshape(row_count, BINS)


def _trust_in(event_counts: Array) -> Array:
    """A pixel's own threshold errs with each event, and the very busiest pixels are hot."""
    trust = 1 / np.sqrt(1 + event_counts / (2 * event_counts.mean() + 1e-6))
    return np.where(event_counts <= np.percentile(event_counts, 98), trust, 0).astype(np.float32)
