"""What tables leave unsaid: the unit of time, and how events and IMU samples are encoded.

Each is inferred once for a recording, from a sample of its rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evlive.packets import Array, Readings, Size, make_events
from evlive.recordings.reader import MAX_TIME_US
from evlive.recordings.units import STANDARD_GRAVITY, imu_readings_of_si

UNITS_US = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}
# A frame interval of less than this many is taken to be in that unit.
INTERVALS = {"seconds": 5, "milliseconds": 500, "microseconds": 1e6, "nanoseconds": np.inf}
POLARITY_VALUES = -1, 0, 1, *(2.0**bits - 1 for bits in (8, 16, 32, 64))  # -1 without its sign
MAX_EVENTS_A_SECOND = 20e6  # beyond any DAVIS
MIN_COARSE_US = 2000  # a step of the events' times that blurs what they tell
# Penalties for a unit, as the logarithm of the mismatch in duration that they outweigh.
WEAK, STRONG = math.log(50), math.log(2000)


@dataclass(frozen=True)
class Conventions:
    unit: str = "seconds"
    on_value: float | None = None  # where ON is not simply what is above 0
    first_pixel: int = 0  # MATLAB counts from 1
    is_swapped: bool = False  # y comes before x, or the rates before the accelerations

    def events(self, times: Array, x: Array, y: Array, polarity: Array) -> Array:
        if self.is_swapped:
            x, y = y, x
        is_on = polarity > 0 if self.on_value is None else polarity == self.on_value
        events = make_events(microseconds(times, self.unit), _pixels(x), _pixels(y), is_on)
        if self.first_pixel:
            events["x"] -= self.first_pixel
            events["y"] -= self.first_pixel
        if polarity.dtype.kind == "f" and not np.isfinite(polarity.sum()):
            events["polarity"][~np.isfinite(polarity)] = 2  # which is counted as damage
        return events

    def imu(self, times: Array, *columns: Array) -> Readings:
        """Samples with a value that is not a number get an impossible time, and so are counted."""
        values, times_us = np.column_stack(columns), microseconds(times, self.unit)
        times_us[~np.isfinite(values).all(1)] = -MAX_TIME_US
        accelerations, rates = np.hsplit(values, 2)[:: -1 if self.is_swapped else 1]
        return imu_readings_of_si(times_us, accelerations, rates)

    def notes_on_events(self, name: str) -> list[str]:
        notes = {
            f"took the pixels of {name} to be counted from 1": self.first_pixel,
            f"took {name} to have y before x, as only that fits the frames": self.is_swapped,
        }
        return [note for note, holds in notes.items() if holds]


def microseconds(times: Array, unit: str) -> Array:
    if times.dtype.kind in "iu" and unit == "nanoseconds":
        return (times.astype(np.int64) + 500) // 1000
    with np.errstate(all="ignore"):
        scaled = np.multiply(times, UNITS_US[unit], dtype=np.float64)
        # Unlike clip, these two also turn what is not a number into an outlier time.
        np.fmin(np.fmax(scaled, -MAX_TIME_US, out=scaled), MAX_TIME_US, out=scaled)
        return np.rint(scaled, out=scaled).astype(np.int64)


def _pixels(values: Array) -> Array:
    """What 16 bits cannot hold goes off the sensor, and does not wrap around onto it."""
    if values.dtype.kind != "f" and values.itemsize <= 2:
        return values
    with np.errstate(all="ignore"):
        values = np.fmin(np.fmax(values, -1, dtype=np.float32), np.iinfo(np.int16).max)
        return np.rint(values, out=values)


def _finite(times: Array) -> Array:
    times = times.astype(float)
    return times[np.abs(times) < 1e3 * MAX_TIME_US]


def frame_interval(stamps: Array) -> float | None:
    """Return the usual step, in the stamps' unit. They may be in any order."""
    steps = np.diff(np.unique(_finite(stamps)))
    return float(np.median(steps)) if len(steps) else None


def unit_of_frames(stamps: Array, stated: str | None = None) -> str:
    """The layouts say seconds, but people also save counts of smaller units."""
    if (interval := frame_interval(stamps)) is None:
        stamps = _finite(stamps)
        if stated or not (stamps.any() and (stamps % 1 == 0).all()):
            return stated or "seconds"
        # A whole Unix time of ten digits is in seconds, and any other count in a finer unit.
        return (
            "nanoseconds"
            if stamps[0] > 1e17
            else "seconds"
            if 1e9 < stamps[0] < 3e9
            else "microseconds"
        )
    if stated and 100 <= interval * UNITS_US[stated] <= 3600e6:
        return stated
    return next(name for name, limit in INTERVALS.items() if interval < limit)


def unit_of_records(
    times: Array, count: int, stamps_us: Array, frames_unit: str, stated: str | None
) -> str:
    """Return the unit in which `count` records, of which `times` are a sample, fit the frames."""
    times = _finite(times)
    if not len(times):
        return stated or frames_unit
    if not (interval_us := frame_interval(stamps_us)):
        if stated or (times % 1).any():
            return stated or (frames_unit if frames_unit == "milliseconds" else "seconds")
        return "nanoseconds" if frames_unit == "nanoseconds" or times[0] > 1e17 else "microseconds"
    first, last = np.percentile(times, [1, 99], method="nearest").tolist()
    frames_us = interval_us * len(stamps_us)
    start_us, end_us = np.percentile(stamps_us, [1, 99]) + np.array([-1, 1]) * interval_us

    def implausibility(unit: str) -> float:
        scale = UNITS_US[unit]
        span_us = (last - first) * scale
        scaled = times[:: len(times) // 100 + 1] * scale
        errors = np.abs(scaled - scaled.round())
        is_apart = times.min() * scale > end_us or times.max() * scale < start_us
        against = (
            (STRONG, is_apart),
            (STRONG, stated not in (None, unit)),
            (STRONG, 0 < span_us < count * 1e6 / MAX_EVENTS_A_SECOND),
            (STRONG, unit == "seconds" and span_us > 0 and not (times % 1).any()),
            (WEAK, unit not in (frames_unit, stated)),
            # A DAVIS counts whole microseconds.
            (WEAK, np.median(errors - 2 * np.spacing(np.abs(scaled))) > 0.01),
        )
        mismatch = abs(math.log(span_us / frames_us)) if span_us else 0
        return mismatch + sum(weight for weight, holds in against if holds)

    return min(UNITS_US, key=implausibility)


def coarse_step_us(times_us: Array) -> float | None:
    """Return the step of times that were rounded, which is infinite if all are the same."""
    distinct = np.unique(times_us[np.abs(times_us) < MAX_TIME_US])
    if len(times_us) < max(20 * len(distinct), 200):
        return None
    step_us = float(np.diff(distinct).min()) if len(distinct) > 1 else math.inf
    return step_us if step_us >= MIN_COARSE_US else None


def event_conventions(unit: str, sample: Sequence[Array], size: Size | None) -> Conventions:
    _, x, y, polarity = sample
    if not (size and len(x)):
        return Conventions(unit, _on_value(polarity))

    def outside(first_pixel: int, is_swapped: bool) -> float:
        pairs = zip((y, x) if is_swapped else (x, y), size, strict=True)
        marks = [(each < first_pixel) | (each >= side + first_pixel) for each, side in pairs]
        return float(np.mean(marks[0] | marks[1]))

    # Another reading must put nearly all of the events that are off the sensor onto it.
    as_stored = outside(0, False)
    readings = [(first, swapped) for swapped in (False, True) for first in (0, 1)]
    fitting = (each for each in readings if outside(*each) < as_stored / 20)
    found = next(fitting, readings[0]) if as_stored * len(x) > 3 else readings[0]
    return Conventions(unit, _on_value(polarity), *found)


def _on_value(polarity: Array) -> float | None:
    """OFF may be a -1 that lost its sign, or the two may be numbered 1 and 2."""
    values, counts = np.unique(polarity[np.isfinite(polarity)], return_counts=True)
    commonest = np.sort(values[np.argsort(counts)[-2:]]).tolist()
    if commonest == [1, 2]:
        return 2
    return 1 if len(commonest) == 2 and commonest[0] == 1 and commonest[1] >= 255 else None


def imu_conventions(unit: str, sample: Sequence[Array], is_named: bool) -> Conventions:
    """Gravity shows which three columns are the accelerations."""
    if is_named or not len(sample[0]):
        return Conventions(unit)
    sizes = np.nan_to_num(np.abs(np.array(sample[1:], float))).reshape(2, 3, -1).max(1)
    first, second = np.median(sizes, axis=1).tolist()
    return Conventions(unit, is_swapped=second > max(first, STANDARD_GRAVITY / 2))
