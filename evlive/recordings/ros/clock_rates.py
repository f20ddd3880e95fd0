"""Finds topics whose clocks run at different rates, by the times at which the bag received them.

Before version 1.5.4, libcaer_driver's stamps of frames and IMU samples ran twice as fast as its
events' times.
"""

from array import array
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from evlive.packets import Array
from evlive.recordings.coverage import factor_of_two
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, MAX_TIME_US, Contents

MIN_DRIFT_US = 150_000  # over a whole recording; less may be the delay of the messages
SAME_CLOCK_US = 1_000_000


class Line(NamedTuple):
    """A topic's stamps against the times of receipt."""

    received_us: float
    stamp_us: float
    rate: float
    span_us: float  # of the stamps

    def stamp_at(self, received_us: float) -> float:
        return self.stamp_us + self.rate * (received_us - self.received_us)


@dataclass
class Clock:
    """When some of a topic's messages were received, and the camera's time at their end."""

    received_us: "array[float]" = field(default_factory=lambda: array("d"))
    stamps_us: "array[float]" = field(default_factory=lambda: array("d"))

    def add(self, received_ns: int, stamp_us: int) -> None:
        self.received_us.append(received_ns / 1000)
        self.stamps_us.append(stamp_us)

    def line(self) -> Line | None:
        """Return None unless both times rise steadily. A pause or a reset is no rate."""
        points = np.array([self.received_us, self.stamps_us])
        count = max(points.shape[1] // 3, 1)
        if points.shape[1] < 2:
            return None
        early, late = np.median(points[:, :count], 1), np.median(points[:, -count:], 1)
        if (late <= early).any():
            return None
        span_us = float(np.ptp(points[1]))
        line = Line(early[0], early[1], (late[1] - early[1]) / (late[0] - early[0]), span_us)
        errors = points[1] - line.stamp_us - line.rate * (points[0] - line.received_us)
        return line if np.abs(errors).max() < 0.1 * span_us else None


def align_clocks(contents: Contents, clocks: dict[int, Clock]) -> None:
    """Undo a factor of two between a camera's streams, and note any other in its frames."""
    streams = contents.streams
    lines = {number: line for number in streams if (line := clocks[number].line())}
    for camera in dict.fromkeys(each.camera for each in streams.values()):
        own = [number for number in lines if streams[number].camera == camera]
        events, frames, imus = (
            [each for each in own if streams[each].kind == kind] for kind in (EVENTS, FRAMES, IMUS)
        )
        if not (events and frames):
            continue
        # The right clock is the one that keeps pace with the recorder's.
        reference = min(events[0], frames[0], key=lambda each: abs(np.log(lines[each].rate)))
        corrected: list[int] = []
        for number in *events, *frames, *imus:
            factor = factor_of_two(_relative_rate(lines[number], lines[reference]))
            if not factor:
                continue
            line = lines[number]
            # Streams that share a clock stay in step with each other.
            line = next((lines[each] for each in corrected if _agree(lines[each], line)), line)
            target_us = lines[reference].stamp_at(line.received_us)
            _retime(contents, number, (round(line.stamp_us), round(target_us), factor))
            corrected.append(number)
            contents.notes.append(
                f"the clock of {streams[number].name} runs {'twice' if factor == 2 else 'half'} as "
                f"fast as that of {streams[reference].name}, so its times are rescaled, and lined "
                "up by when the messages were received"
            )
        for number in frames if not corrected else ():
            rate = _relative_rate(lines[number], lines[events[0]])
            streams[number] = replace(streams[number], clock_rate=rate)


def _relative_rate(line: Line, reference: Line) -> float:
    """A backlog of messages only looks like a slow clock, so the stamps' spans must agree too."""
    rate = line.rate / reference.rate
    drift_us = (rate - 1) * reference.span_us
    spans_agree = abs(line.span_us - reference.span_us - drift_us) < abs(drift_us) / 2
    outruns_the_recorder = factor_of_two(line.rate) == factor_of_two(rate) == 2
    is_real = abs(drift_us) > MIN_DRIFT_US and (spans_agree or outruns_the_recorder)
    return float(rate) if is_real else 1


def _agree(one: Line, other: Line) -> bool:
    return abs(one.stamp_at(other.received_us) - other.stamp_us) < SAME_CLOCK_US


def _retime(contents: Contents, number: int, retiming: tuple[int, int, float]) -> None:
    contents.streams[number] = replace(contents.streams[number], retiming=retiming)
    own = contents.entries["stream"] == number
    for name in "first_us", "last_us":
        contents.entries[name][own] = retimed(contents.entries[name][own], retiming)


def retimed(times_us: Array, retiming: tuple[int, int, float]) -> Array:
    stored_us, target_us, rate = retiming
    elapsed_us = np.rint((times_us - stored_us) / rate).clip(-MAX_TIME_US, MAX_TIME_US)
    return target_us + elapsed_us.astype(np.int64)
