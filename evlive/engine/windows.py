"""The engine's first stage: it pairs each frame with its events, and knows when time breaks."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from evlive.clock import ResetDetector, is_pause, is_reset
from evlive.engine.ring import DEFAULT_CAPACITY, EventRing
from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast
from evlive.engine.timing.jitter import EventsBetween, own_offset_us
from evlive.engine.timing.learner import TimingLearner
from evlive.engine.timing.timing import AS_GIVEN, TimedFrame, Timing
from evlive.errors import Report, once, quiet
from evlive.packets import NO_EVENTS, Array, Deadline, Frame, Notice, Packet, Size, events_inside

# A count-based window reaches no further back than this.
MAX_AGE_US = 200_000
# Even a first window reaches this far back, so that it shows a lamp's flicker twice over.
MIN_SPAN_US = 25_000
# Frames wait for late events, but not for ever: a still scene may send none.
MAX_WAITING_FRAMES = 32
NO_EVENTS_CAME = (
    "some frames were upscaled without events, since none came for their time; "
    "frames and events must be in microseconds on one clock"
)


@dataclass(frozen=True)
class Window:
    """A frame and the events from `start_us` to the end of its exposure, in its coordinates.

    `start_us` is the previous frame's mid-exposure. Older events come first where the window is
    short, or the model also takes events by count.
    """

    frame: Frame
    start_us: int
    events: Array
    first: bool = False  # nothing earlier belongs to this segment of time
    published: Frame | None = None  # the frame with the times that its result carries
    contrast: Contrast = USUAL_CONTRAST
    same_scene: bool = False  # a stage that changed the frame has ruled out a cut before it
    repeats: bool = False  # the frame is a copy of the one before, under a new stamp
    gamma: float = 1.0  # after a tone curve, light is about the grey level to this power

    @property
    def exposed_fraction(self) -> float:
        """Of the time since the previous frame."""
        return min(self.frame.exposure_us / max(self.frame.middle_us - self.start_us, 1), 1.0)


class Windower:
    """Takes packets as they come, and gives each frame's window once its events are all in.

    `sensor` is needed only where frames may be cropped. A window holds `event_count` events or
    more, if they are recent. What `timing` leaves open is learned as the stream runs. That,
    notices, and events that are lost here are passed to `report`.
    """

    def __init__(
        self,
        sensor: Size | None = None,
        event_count: int = 0,
        timing: Timing = AS_GIVEN,
        report: Report = quiet,
        capacity: int = DEFAULT_CAPACITY,
    ) -> None:
        self._known = timing
        self._sensor = sensor
        self._event_count = event_count
        self._report = report
        self._resets = ResetDetector()
        self._ring = EventRing(capacity)
        self._waiting: deque[Frame] = deque()
        self._previous: Frame | None = None
        self._used_until_us = 0  # the end of the previous window, on the events' clock
        self._tell_once = once(report)
        self._learner = TimingLearner(timing, sensor, report)

    @property
    def timing(self) -> Timing:
        """The timing that is in force."""
        return self._learner.timing

    def push(self, packet: Packet) -> list[Window]:
        return self._take_all(self._resets.push(packet, self._offset_us))

    def _take_all(self, packets: list[Packet]) -> list[Window]:
        return [window for packet in packets for window in self._take(packet)]

    def _take(self, packet: Packet) -> list[Window]:
        if isinstance(packet, np.ndarray):
            self._take_events(packet)
            return self._cut_complete()
        if isinstance(packet, Frame):
            return self._take_frame(packet) + self._cut_complete()
        if isinstance(packet, Notice):
            if packet.text:
                self._report(packet.text)
            return self._change_clock() if packet.breaks_time else []
        if isinstance(packet, Deadline):
            return [self._cut() for _ in range(sum(map(packet.covers, self._waiting)))]
        return []

    def flush(self) -> list[Window]:
        """Give the waiting frames their windows, with the events that have come."""
        return self._take_all(self._resets.flush()) + self._cut_waiting()

    def _cut_waiting(self) -> list[Window]:
        return [self._cut_early() for _ in range(len(self._waiting))]

    def break_time(self) -> None:
        """Drop what waits, and take the next packets for a new stream of the same camera."""
        self._resets.clear()
        self._forget_clock()

    def reset(self) -> None:
        self.break_time()
        self._learner = TimingLearner(self._known, self._sensor, self._report)

    def run(self, packets: Iterable[Packet]) -> Iterator[Window]:
        for packet in packets:
            yield from self.push(packet)
        yield from self.flush()

    @property
    def _offset_us(self) -> int:
        return self.timing.delay_us

    def _change_clock(self) -> list[Window]:
        windows = self._cut_waiting()
        self._forget_clock()
        return windows

    def _forget_clock(self) -> None:
        self._ring.clear()
        self._waiting.clear()
        self._previous = None

    def _take_events(self, events: Array) -> None:
        if self._previous and events["timestamp"][0] < self._used_until_us:
            self._tell_once("some events came after their frame was upscaled, too late to be used")
        self._ring.push(events)

    def _take_frame(self, frame: Frame) -> list[Window]:
        if isinstance(frame, TimedFrame):
            self._learner.start_from(frame.timing)
        latest = self._waiting[-1] if self._waiting else self._previous
        # The events of the old clock's frames will not come any more.
        windows = (
            self._cut_waiting() if latest and is_reset(latest.middle_us, frame.middle_us) else []
        )
        self._waiting.append(frame)
        return windows

    def _cut_complete(self) -> list[Window]:
        windows = []
        while self._waiting and self._is_complete(self._waiting[0]):
            windows.append(self._cut())
        if len(self._waiting) > MAX_WAITING_FRAMES:
            windows.append(self._cut_early())
        return windows

    def _cut_early(self) -> Window:
        window = self._cut()
        if not (len(window.events) or self.timing.withheld or self.timing.jitter_us):
            self._tell_once(NO_EVENTS_CAME)
        return window

    def _is_complete(self, frame: Frame) -> bool:
        newest_us = self._ring.newest_us
        end_us = self.timing.corrected_frame(frame).end_us + self._offset_us
        return newest_us is not None and newest_us >= end_us + self.timing.jitter_us

    def _cut(self) -> Window:
        given = self._waiting.popleft()
        frame = self.timing.corrected_frame(given)
        previous = self._previous if self._previous and _follows(frame, self._previous) else None
        self._previous = frame
        # Later events may be here or not, by the size of the packets, and must not matter.
        timing = self.timing
        self._used_until_us = until_us = frame.end_us + timing.delay_us + timing.jitter_us

        def events_between(start_us: int, end_us: int) -> Array:
            return self._ring.between(start_us, min(end_us, until_us))

        start_us = previous.middle_us if previous else frame.timestamp_us
        events = NO_EVENTS
        if own := self._own_timing(previous, frame, events_between):
            events = self._events_of(frame, start_us, own)
        published = timing.published_frame(given)
        window = Window(frame, start_us, events, not previous, published, timing.contrast_in_use)
        self._learner.follow(given, window.first, events_between)
        return window

    def _own_timing(
        self, previous: Frame | None, frame: Frame, events_between: EventsBetween
    ) -> Timing | None:
        """Return the timing of one frame's events, or None if they are of no use."""
        timing = self.timing
        if timing.withheld or (timing.jitter_us and not previous):
            return None
        if not (timing.jitter_us and previous):
            return timing
        sensor = self._sensor or frame.size
        offset_us = own_offset_us(previous, frame, sensor, timing, events_between)
        return None if offset_us is None else replace(timing, offset_us=offset_us, lag_us=0)

    def _events_of(self, frame: Frame, start_us: int, timing: Timing) -> Array:
        # The ring keeps the events as they came, since the timing may yet change.
        start_us = min(start_us, frame.timestamp_us) + timing.delay_us
        end_us = frame.end_us + timing.delay_us
        lost_until_us = self._ring.lost_until_us
        if lost_until_us is not None and lost_until_us >= start_us:
            self._tell_once("a frame has more events than the buffer holds; the newest are used")
        by_count_us = self._ring.time_of_nth_before(end_us, self._event_count)
        reach_us = min(start_us, end_us - MIN_SPAN_US, max(by_count_us, end_us - MAX_AGE_US))
        events = self._ring.between(reach_us, end_us)
        oldest_us = self._ring.oldest_us
        if oldest_us is not None and is_pause(end_us, oldest_us):
            self._tell_once(NO_EVENTS_CAME)
        events = timing.aligned_events(events, self._sensor or frame.size)
        is_whole = self._sensor in (None, frame.size)
        return events if is_whole else events_inside(events, frame.position, frame.size)


def _follows(frame: Frame, previous: Frame) -> bool:
    return (
        not is_reset(previous.middle_us, frame.middle_us, ordered=True)
        and not is_pause(previous.end_us, frame.timestamp_us)
        and (frame.image.shape, frame.position) == (previous.image.shape, previous.position)
    )
