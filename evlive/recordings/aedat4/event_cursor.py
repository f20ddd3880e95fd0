"""Follows a recording's events alongside its frames, however the file interleaves the two."""

import math
from bisect import bisect_left
from collections.abc import Generator, Iterator
from contextlib import suppress

import numpy as np

from evlive.packets import (
    NO_EVENTS,
    Array,
    Frame,
    Notice,
    Packet,
    Size,
    events_between,
    index_at,
    sound_events,
)
from evlive.recordings.aedat4.compression import DamageError
from evlive.recordings.aedat4.packets import extent
from evlive.recordings.aedat4.reader import SMALL_EVENTS, AedatFile

LEAD_US = 250_000  # events are given from this long before the first frame, for windows by count
MAX_JOINED_PACKETS = 64  # some recorders write one every millisecond


def stretches_of(entries: Array) -> list[Array]:
    """Split packets wherever time steps back."""
    return (
        np.split(entries, np.flatnonzero(np.diff(entries["first_us"]) < 0) + 1)
        if len(entries)
        else []
    )


def skipped(entry: np.void, error: DamageError) -> Notice:
    return Notice("damage", f"skipped a damaged packet at byte {entry['offset']}: {error}")


class EventCursor:
    """Serves frames whose time only goes forward, starting with `first`."""

    def __init__(self, file: AedatFile, stretches: list[Array], size: Size, first: Frame) -> None:
        self._file, self._stretches, self._size = file, stretches, size
        self._ahead = file.entries[:0]
        self._held, self._newest_us = NO_EVENTS, first.timestamp_us - LEAD_US
        self._reach_us = -math.inf  # how far the stretch in use goes
        self._singly = 0  # packets still to take one by one, since one of them has a flaw

    def until(self, frame: Frame, frame_offset: int, end_us: int) -> Iterator[Packet]:
        if self._stretches and frame.timestamp_us > self._reach_us:
            yield from self._take(end_us)
            self._turn_to(
                min(self._stretches, key=lambda each: _distance(each, frame, frame_offset))
            )
        yield from self._take(end_us)

    def _turn_to(self, stretch: Array) -> None:
        first = max(bisect_left(stretch["first_us"], self._newest_us) - 1, 0)
        given = first == len(stretch) - 1 and stretch["last_us"][first] <= self._newest_us
        self._ahead, self._reach_us = stretch[first + given :], int(stretch["last_us"][-1])

    def _take(self, end_us: int) -> Iterator[Packet]:
        while True:
            split = index_at(self._held, end_us)
            due, self._held = self._held[:split], self._held[split:]
            if len(due):
                yield due
            if len(self._held) or not len(self._ahead):
                return
            events = self._next_joined()
            if events is None:
                events = yield from self._next_single()
            self._held = events[index_at(events, self._newest_us) :]
            if len(self._held):
                self._newest_us = int(self._held["timestamp"][-1])

    def _next_joined(self) -> Array | None:
        """Take a run of small packets at once, if all of it is sound."""
        if self._singly:
            self._singly -= 1
            return None
        small = self._ahead["count"][:MAX_JOINED_PACKETS] < SMALL_EVENTS
        count = len(small) if small.all() else int(small.argmin())
        if count < 2:
            return None
        with suppress(DamageError):
            run = self._ahead[:count]
            stored = self._file.small_events(run)
            events = self._sound(stored, count)
            listed = run["count"].sum(), run["first_us"][0], run["last_us"][-1]
            if extent(events) == extent(stored) == listed:
                self._ahead = self._ahead[count:]
                return events
        self._singly = count - 1
        return None

    def _next_single(self) -> Generator[Notice, None, Array]:
        entry = self._ahead[0]
        try:
            stored = self._file.content(entry)
        except DamageError as error:
            stored = NO_EVENTS
            yield skipped(entry, error)
        assert isinstance(stored, np.ndarray)
        events, self._ahead = self._sound(stored, 1), self._ahead[1:]
        if lost := len(stored) - len(events):
            yield Notice(
                "damage",
                f"left out {lost} events that are off the sensor or out of order, "
                f"at byte {entry['offset']}",
            )
        return events

    def _sound(self, stored: Array, packets: int) -> Array:
        # One event from the far future would otherwise hold back all that follow it.
        limit_us = self._ahead["first_us"][packets] + 1 if len(self._ahead) > packets else math.inf
        return events_between(sound_events(stored, self._size), -math.inf, limit_us)


def _distance(stretch: Array, frame: Frame, frame_offset: int) -> tuple[bool, int]:
    """Of the stretches that cover a frame's time, the nearest in the file is its own."""
    at = min(bisect_left(stretch["first_us"], frame.timestamp_us), len(stretch) - 1)
    covers = stretch["first_us"][0] - LEAD_US <= frame.timestamp_us <= stretch["last_us"][-1]
    return not covers, abs(int(stretch["offset"][at]) - frame_offset)
