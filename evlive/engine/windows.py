"""Pairs each frame with its events."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from evlive.engine.ring import DEFAULT_CAPACITY, EventRing
from evlive.packets import (
    Array,
    Frame,
    Notice,
    Packet,
    Size,
    Watermark,
    index_at,
    join_events,
    pick_events,
)

# A count-based window reaches no further back than this.
MAX_AGE_US = 200_000
# After a longer pause between frames, the past is of no use.
MAX_PAUSE_US = 2_000_000
# Frames wait for late events, but not for ever: a still scene may send none.
MAX_WAITING_FRAMES = 32


@dataclass(frozen=True)
class Window:
    """A frame and the events from `start_us` to the end of its exposure, in its coordinates.

    `start_us` is the previous frame's mid-exposure. Older events come first where the model also
    takes events by count.
    """

    frame: Frame
    start_us: int
    events: Array
    first: bool = False  # nothing earlier belongs to this stretch of time
    overflowed: bool = False  # the ring had already lost some of the events


class WindowCutter:
    """Takes frames and events as they come, and gives windows once their events are all in.

    `sensor` is needed only where frames may be cropped. `offset_us` is how late the events are.
    """

    def __init__(
        self, sensor: Size | None = None, offset_us: int = 0, capacity: int = DEFAULT_CAPACITY
    ) -> None:
        self._ring = EventRing(capacity)
        self._sensor, self._offset_us = sensor, offset_us
        self._previous: Frame | None = None
        self._complete_us: int | None = None
        self.waiting: deque[Frame] = deque()

    def reset(self) -> None:
        self._ring.clear()
        self.waiting.clear()
        self._previous = self._complete_us = None

    def push(self, packet: Packet) -> None:
        if isinstance(packet, Frame):
            self.waiting.append(packet)
        elif isinstance(packet, Watermark):
            self._complete_us = packet.time_us - self._offset_us
        elif isinstance(packet, np.ndarray) and len(packet):
            if self._offset_us:
                packet = join_events([packet])
                packet["timestamp"] -= self._offset_us
            newest = self._ring.newest_us
            if newest is not None and packet["timestamp"][-1] < newest - MAX_AGE_US:
                self._ring.clear()  # what it holds is from another clock, or was damaged
            elif newest is not None:
                packet = packet[index_at(packet, newest) :]
            self._ring.push(packet)
            self._complete_us = self._ring.newest_us

    def is_complete(self, frame: Frame) -> bool:
        """Tell whether the events have come as far as the end of this frame's exposure."""
        return self._complete_us is not None and self._complete_us >= frame.end_us

    def cut(self, count: int = 0) -> Window:
        """Cut the oldest waiting frame's window, with `count` events or more if they are recent."""
        frame, previous = self.waiting.popleft(), self._previous
        self._previous = frame
        if previous is None or not _follows(frame, previous):
            first, start = True, frame.timestamp_us
        else:
            first, start = False, previous.middle_us
        by_count = max(
            self._ring.time_of_nth_before(frame.end_us, count), frame.end_us - MAX_AGE_US
        )
        events = self._ring.between(min(start, frame.timestamp_us, by_count), frame.end_us)
        if self._sensor not in (None, frame.size):
            events = _inside(events, frame)
        lost_until = self._ring.lost_until_us
        return Window(frame, start, events, first, lost_until is not None and lost_until >= start)


def _follows(frame: Frame, previous: Frame) -> bool:
    return (
        frame.middle_us >= previous.middle_us
        and frame.timestamp_us - previous.end_us < MAX_PAUSE_US
        and (frame.image.shape, frame.position) == (previous.image.shape, previous.position)
    )


def _inside(events: Array, frame: Frame) -> Array:
    events["x"] -= frame.position[0]
    events["y"] -= frame.position[1]
    (width, height), x, y = frame.size, events["x"], events["y"]
    return pick_events(events, (x >= 0) & (x < width) & (y >= 0) & (y < height))


def cut_windows(
    packets: Iterable[Packet], count: int = 0, cutter: WindowCutter | None = None
) -> Iterator[Window]:
    """Yield a window for every frame of a stream."""
    cutter = cutter or WindowCutter()
    for packet in packets:
        if isinstance(packet, Notice) and packet.breaks_time:
            while cutter.waiting:
                yield cutter.cut(count)
            cutter.reset()
        cutter.push(packet)
        while cutter.waiting and (
            cutter.is_complete(cutter.waiting[0]) or len(cutter.waiting) > MAX_WAITING_FRAMES
        ):
            yield cutter.cut(count)
    while cutter.waiting:
        yield cutter.cut(count)
