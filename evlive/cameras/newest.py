"""The queue between the capture thread and the engine."""

import time
from collections import deque
from threading import Condition

import numpy as np

from evlive.engine.ring import DEFAULT_CAPACITY
from evlive.packets import Array, Deadline, Frame, Notice, Packet

LATE_EVENT_SECONDS = 0.025  # how long a frame waits for the last events of its exposure


class NewestFrameQueue:
    """Policy: a frame replaces one that was not taken, and keeps that one's events.

    Beyond what the engine's ring holds, the oldest events go; the ring then overflows and says so.
    Each frame gets its `Deadline` once it has waited `max_wait` seconds.
    """

    def __init__(self, max_wait: float = LATE_EVENT_SECONDS) -> None:
        self._max_wait = max_wait
        self._changed = Condition()
        self._break: Notice | None = None
        self._events: deque[Array] = deque()
        self._event_count = 0
        self._frame: Frame | None = None
        self._deadlines: deque[tuple[float, Deadline]] = deque()  # each with when it is due

    @property
    def holds_frame(self) -> bool:
        return self._frame is not None

    @property
    def is_idle(self) -> bool:
        """No frame is here, or waits in the engine for its deadline."""
        return not self._deadlines

    def put(self, packet: Packet) -> int:
        """Never waits. Returns how many frames it dropped."""
        with self._changed:
            dropped = 0
            if isinstance(packet, np.ndarray):
                self._put_events(packet)
            elif isinstance(packet, Frame):
                dropped = self.holds_frame
                self._frame = packet
                if dropped:
                    self._deadlines.pop()
                due_at = time.monotonic() + self._max_wait
                self._deadlines.append((due_at, Deadline(packet.middle_us)))
            elif isinstance(packet, Deadline) and not self.is_idle:
                self._deadlines = deque([(0, packet)])
            elif isinstance(packet, Notice) and packet.breaks_time:
                dropped = self.holds_frame
                self._break = packet
                self._frame = None
                self._events.clear()
                self._event_count = 0
            if not self.is_idle:
                self._changed.notify()
            return dropped

    def take(self, timeout: float) -> list[Packet]:
        """Return what to push into the engine, which is nothing until a frame has a use for it."""
        with self._changed:
            self._changed.wait_for(lambda: not self.is_idle, timeout)
            if self.is_idle:
                return []
            self._changed.wait_for(self._has_news, max(self._seconds_left(), 0))
            packets: list[Packet] = [self._break] if self._break else []
            packets += self._events
            packets += [self._frame] if self._frame else []
            while self._deadlines and self._seconds_left() <= 0:
                packets.append(self._deadlines.popleft()[1])
            self._break = self._frame = None
            self._events.clear()
            self._event_count = 0
            return packets

    def _has_news(self) -> bool:
        return bool(self._frame or self._events) or self._seconds_left() <= 0

    def _seconds_left(self) -> float:
        return self._deadlines[0][0] - time.monotonic()

    def _put_events(self, events: Array) -> None:
        self._events.append(events)
        self._event_count += len(events)
        while self._event_count - len(self._events[0]) > DEFAULT_CAPACITY:
            self._event_count -= len(self._events.popleft())
