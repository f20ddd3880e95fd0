"""Notices clock resets, gaps and stalls, which a camera does not report itself."""

from collections import deque
from collections.abc import Iterator
from datetime import timedelta
from statistics import median

import numpy as np

from evlive.clock import is_reset
from evlive.packets import IMU, Array, Frame, Notice, Packet, Readings

STALL_SECONDS = 2.0
GAP_INTERVALS = 1.8  # frames this much further apart than usual have lost one between them
MAX_HOLE_US = 200_000
MAX_IMU_HOLE_US = 8_000  # it sends a sample each millisecond, in packets of 10 ms
TIMESTAMP_RESET = 0  # the trigger's type


class HealthWatch:
    def __init__(self, now: float) -> None:
        self._heard_at = self._events_at = now
        self._stalled = False
        self._newest: dict[str, int] = {}
        self._intervals: deque[tuple[int, int]] = deque(maxlen=5)  # each with its exposure
        self._last_frame: Frame | None = None
        self._clock_zero: timedelta | None = None
        self._reported_until_us = 0  # the end of the last hole that was reported

    def silent_for(self, now: float) -> float:
        return now - self._heard_at

    def idle(self, now: float) -> Iterator[Notice]:
        if not self._stalled and self.silent_for(now) > STALL_SECONDS:
            self._stalled = True
            yield Notice("stall", f"the camera has sent nothing for {STALL_SECONDS:g} seconds")

    def expect_new_rate(self) -> None:
        self._intervals.clear()
        self._last_frame = None

    def check_clock(self, zero: timedelta) -> Iterator[Notice]:
        """At a reset the driver sets the clock's zero anew, so time need not step back."""
        if self._clock_zero not in (None, zero) and self._newest:
            yield self._reset()
        self._clock_zero = zero

    def check(self, packet: Packet, now: float) -> Iterator[Notice]:
        """Yield what is to be said before a packet."""
        self._heard_at = now
        self._stalled = False
        if isinstance(packet, Readings):
            if packet.records.dtype == IMU:
                # It never pauses, so its holes show what the driver overwrote during a stall.
                yield from self._check_stream("imu", packet.records, MAX_IMU_HOLE_US)
            elif self._newest and (packet.records["type"] == TIMESTAMP_RESET).any():
                yield self._reset()
        elif isinstance(packet, Frame):
            yield from self._advance("frames", packet.timestamp_us, packet.timestamp_us)
            yield from self._check_interval(packet)
        elif isinstance(packet, np.ndarray) and len(packet):
            # Events that stop for longer on the camera's clock than on ours were lost on the way.
            waited_us = (now - self._events_at) * 1e6
            yield from self._check_stream("events", packet, MAX_HOLE_US + waited_us)
            self._events_at = now

    def _check_stream(self, stream: str, records: Array, max_hole_us: float) -> Iterator[Notice]:
        first_us, last_us = records["timestamp"][[0, -1]].tolist()
        before_us = self._newest.get(stream, first_us)
        yield from self._advance(stream, first_us, last_us)
        if first_us - before_us > max_hole_us and before_us >= self._reported_until_us:
            self._reported_until_us = first_us
            yield Notice(
                "gap",
                f"{(first_us - before_us) / 1e6:.2f} s of events are lost; "
                "the computer or its USB port fell behind the camera",
            )

    def _advance(self, stream: str, first_us: int, last_us: int) -> Iterator[Notice]:
        if is_reset(self._newest.get(stream, first_us), first_us, ordered=True):
            yield self._reset()
        self._newest[stream] = last_us

    def _reset(self) -> Notice:
        self._newest.clear()
        self._reported_until_us = 0
        self.expect_new_rate()
        return Notice("clock reset", "the camera's clock was reset")

    def _check_interval(self, frame: Frame) -> Iterator[Notice]:
        previous, self._last_frame = self._last_frame, frame
        if previous is None:
            return
        interval = frame.timestamp_us - previous.timestamp_us
        if self._intervals and interval > GAP_INTERVALS * self._usual_interval(
            previous.exposure_us
        ):
            yield Notice("gap", f"frames are missing: none came for {interval / 1000:.0f} ms")
        self._intervals.append((interval, previous.exposure_us))

    def _usual_interval(self, exposure_us: int) -> float:
        """A longer exposure slows the frames too, and is no loss."""
        return median(interval + max(exposure_us - then, 0) for interval, then in self._intervals)
