"""Follows a recording's events alongside its frames, however the file interleaves the two."""

import math
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from evlive.aedat.compression import DamageError
from evlive.aedat.reader import AedatFile
from evlive.stream import (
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

LEAD_US = 250_000  # events are given from this long before the first frame, for windows by count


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
            due, self._held = np.split(self._held, [index_at(self._held, end_us)])
            if len(due):
                yield due
            if len(self._held) or not len(self._ahead):
                return
            entry, self._ahead = self._ahead[0], self._ahead[1:]
            try:
                stored = self._file.content(entry)
            except DamageError as error:
                yield skipped(entry, error)
                continue
            assert isinstance(stored, np.ndarray)
            # One event from the far future would otherwise hold back all that follow it.
            limit_us = self._ahead["first_us"][0] + 1 if len(self._ahead) else math.inf
            events = events_between(sound_events(stored, self._size), -math.inf, limit_us)
            if lost := len(stored) - len(events):
                place = f"at byte {entry['offset']}"
                yield Notice(
                    "damage",
                    f"left out {lost} events that are off the sensor or out of order, {place}",
                )
            self._held = events[index_at(events, self._newest_us) :]
            if len(self._held):
                self._newest_us = int(self._held["timestamp"][-1])


def _distance(stretch: Array, frame: Frame, frame_offset: int) -> tuple[bool, int]:
    """Of the stretches that cover a frame's time, the nearest in the file is its own."""
    at = min(bisect_left(stretch["first_us"], frame.timestamp_us), len(stretch) - 1)
    covers = stretch["first_us"][0] - LEAD_US <= frame.timestamp_us <= stretch["last_us"][-1]
    return not covers, abs(int(stretch["offset"][at]) - frame_offset)
