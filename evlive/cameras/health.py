"""Notices clock resets, gaps and stalls, which a camera does not report itself."""

from collections import deque
from collections.abc import Iterator
from statistics import median

import numpy as np

from evlive.packets import TRIGGER, Frame, Notice, Packet, Readings

STALL_SECONDS = 2.0
GAP_INTERVALS = 1.8  # frames this much further apart than usual have lost one between them
MAX_HOLE_US = 200_000
TIMESTAMP_RESET = 0  # the trigger's type


class HealthWatch:
    def __init__(self, now: float) -> None:
        self._heard_at = self._events_at = now
        self._stalled = False
        self._newest: dict[str, int] = {}
        self._intervals: deque[int] = deque(maxlen=5)
        self._last_frame: Frame | None = None

    def silent_for(self, now: float) -> float:
        return now - self._heard_at

    def idle(self, now: float) -> Iterator[Notice]:
        if not self._stalled and self.silent_for(now) > STALL_SECONDS:
            self._stalled = True
            yield Notice("stall", f"the camera has sent nothing for {STALL_SECONDS:g} seconds")

    def expect_new_rate(self) -> None:
        self._intervals.clear()
        self._last_frame = None

    def check(self, packet: Packet, now: float) -> Iterator[Notice]:
        """Yield what is to be said before a packet."""
        self._heard_at, self._stalled = now, False
        if isinstance(packet, Readings):
            records = packet.records
            if (
                records.dtype == TRIGGER
                and (records["type"] == TIMESTAMP_RESET).any()
                and self._newest
            ):
                yield self._reset()
        elif isinstance(packet, Frame):
            yield from self._advance("frames", packet.timestamp_us, packet.timestamp_us)
            yield from self._check_interval(packet)
        elif isinstance(packet, np.ndarray) and len(packet):
            first, last = packet["timestamp"][[0, -1]].tolist()
            # Events that stop for longer on the camera's clock than on ours were lost on the way.
            hole_us = first - self._newest.get("events", first)
            yield from self._advance("events", first, last)
            if hole_us > MAX_HOLE_US + (now - self._events_at) * 1e6:
                yield Notice("gap", f"{hole_us / 1e6:.1f} s of events are missing")
            self._events_at = now

    def _advance(self, stream: str, first_us: int, last_us: int) -> Iterator[Notice]:
        if first_us < self._newest.get(stream, first_us):
            yield self._reset()
        self._newest[stream] = last_us

    def _reset(self) -> Notice:
        self._newest.clear()
        self.expect_new_rate()
        return Notice("clock reset", "the camera's clock was reset")

    def _check_interval(self, frame: Frame) -> Iterator[Notice]:
        previous, self._last_frame = self._last_frame, frame
        if previous is None:
            return
        interval = frame.timestamp_us - previous.timestamp_us
        # A longer exposure slows the frames too, and is no loss.
        if self._intervals and interval > GAP_INTERVALS * max(
            median(self._intervals), previous.exposure_us
        ):
            yield Notice("gap", f"frames are missing: none came for {interval / 1000:.0f} ms")
        self._intervals.append(interval)
