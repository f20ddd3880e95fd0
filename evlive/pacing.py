"""Plays a recording at the pace of its timestamps."""

import time
from collections.abc import Iterable, Iterator

from evlive.packets import Frame, Notice, Packet

MAX_PAUSE_SECONDS = 1.0  # a longer hole in a recording is not sat through


class Metronome:
    """One who falls behind it is not rushed later."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._due = time.monotonic()

    def advance(self, step_us: float) -> None:
        pause = min(step_us / 1e6, MAX_PAUSE_SECONDS) / self._speed
        self._due = max(self._due + pause, time.monotonic() - pause)

    @property
    def seconds_left(self) -> float:
        return max(self._due - time.monotonic(), 0)


class EvenPace:
    """Measured frames wait as long as interpolated ones take, or motion would jerk."""

    def __init__(self, speed: float) -> None:
        self._speed = speed
        self._shown_at = time.monotonic()
        self._pause = self._drawing = 0.0

    def seconds_before(self, is_interpolated: bool) -> float:
        """How long the picture that has just been made should wait."""
        passed = time.monotonic() - self._shown_at
        if is_interpolated:
            self._drawing = passed
        return max(self._pause, self._drawing, passed) - passed

    def note_shown(self, lasts_us: float) -> None:
        self._shown_at = time.monotonic()
        self._pause = lasts_us / 1e6 / self._speed


def paced(
    packets: Iterable[Packet], speed: float, interval_us: int, previous_us: int | None = None
) -> Iterator[Packet | None]:
    """Yields None while a frame is not yet due.

    `interval_us` is the usual one, and `previous_us` the time of a frame that was shown just now.
    """
    metronome = Metronome(speed)
    for packet in packets:
        if isinstance(packet, Frame):
            metronome.advance(0 if previous_us is None else packet.timestamp_us - previous_us)
            previous_us = packet.timestamp_us
        elif isinstance(packet, Notice) and packet.breaks_time:
            metronome.advance(interval_us)  # the frame before it gets its time too
            previous_us = None
        while metronome.seconds_left:
            yield None
        yield packet
