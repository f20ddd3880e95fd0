"""One stream of events or readings: its packets in order of time, and a cursor over them."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from evlive.clock import reset_indices
from evlive.packets import Array, Notice, Size, index_at
from evlive.recordings.cache import Progress
from evlive.recordings.damage import DamageCounter, DamageError, skipped
from evlive.recordings.order import (
    JITTER_US,
    PIECE,
    frame_order,
    in_order,
    is_shuffled,
    joined,
    overlap,
    picked,
    segments_of,
)
from evlive.recordings.reader import EVENTS, FRAMES, KINDS, MAX_TIME_US, Reader, Stream, records_of
from evlive.recordings.sorted_copy import SortedCopy

MAX_SAMPLED_PACKETS = 3
MAX_UNSEEN_RESETS = 2  # one before the first frame, and one after the last
SMALL_EVENTS = 20_000  # in a packet; decoding fewer costs less than handling it
MAX_JOINED_PACKETS = 64  # some recorders write one every millisecond
NEAR_US = 250_000  # a segment that starts this long after a frame may still be the frame's own


class RecordErrors:
    """The single records that one reading of a stream had to leave out or move."""

    def __init__(self, kind: str) -> None:
        noun = "events" if kind == EVENTS else f"{KINDS[kind]} readings"
        fault = "time, place or polarity" if kind == EVENTS else "time or value"
        self.lost = DamageCounter(f"left out {{}} {noun} with a damaged {fault}")
        self.moved = DamageCounter(f"sorted {{}} {noun} that were out of order")

    def lines(self) -> list[str]:
        return self.lost.lines() + self.moved.lines()


class Track:
    def __init__(self, reader: Reader, stream: Stream, progress: Progress | None = None) -> None:
        self.reader = reader
        self.stream = stream
        self.entries = reader.entries_of(stream)
        self.damage: list[str] = []
        self.segments = self._find_segments(progress)
        unused = np.ones(len(self.entries), bool)
        for segment in self.segments:
            unused[segment["row"]] = False
        self.damage += [
            skipped(self.reader.place(entry), "its time fits no other, or repeats one")
            for entry in self.entries[unused]
        ]

    def _find_segments(self, progress: Progress | None) -> list[Array]:
        """The frames show whether a step back in time is a reset of the clock, or disorder."""
        sampled = {row: self._times(row) for row in self._sample_rows()}
        if any(map(is_shuffled, sampled.values())) and self._frame_clocks <= 1:
            return self._sort(progress)
        segments, moved = segments_of(
            self.entries,
            lambda row: sampled[row] if row in sampled else self._times(row),
            self._frame_clocks,
        )
        noun = KINDS[self.stream.kind]
        if len(segments) > 1 and 0 < self._frame_clocks < len(segments):
            # Drivers reset the clock as they start, which leaves a short segment without frames.
            is_disorder = len(segments) > MAX_UNSEEN_RESETS + 1 or overlap(segments) > 0.5
            if is_disorder and self._frame_clocks == 1:
                return self._sort(progress)
            if overlap(segments):
                self.damage.append(
                    f"the times of the {noun} step back more often than the frames' do, first at "
                    f"{self.place(segments[1][0])}; where two parts overlap, only one is used"
                )
        if len(moved):
            swaps = DamageCounter(f"sorted {{}} packets of {noun} that were out of order")
            swaps.add(len(moved), self.reader.place(self.entries[moved[0]]))
            self.damage += swaps.lines()
        return segments

    def _sample_rows(self) -> set[int]:
        """Packets at both ends, and a few that end before they start."""
        rows = range(len(self.entries))
        inverted = np.flatnonzero(self.entries["last_us"] < self.entries["first_us"] - JITTER_US)
        return {*rows[:2], *rows[-1:], *inverted[:MAX_SAMPLED_PACKETS].tolist()}

    @cached_property
    def _frame_clocks(self) -> int:
        """The number of clocks that the camera's frames are on, which is 0 without frames."""
        streams = self.reader.contents.streams.values()
        own = (each for each in streams if (each.kind, each.camera) == (FRAMES, self.stream.camera))
        stored = filter(len, (self.reader.entries_of(each)["first_us"] for each in own))
        played = (times[frame_order(times)[0]] for times in stored)
        return min((1 + len(reset_indices(times, ordered=True)) for times in played), default=0)

    def _sort(self, progress: Progress | None) -> list[Array]:
        """Go on with a sorted copy, and return its segments."""
        copy = SortedCopy(self.reader, self.stream, progress)
        self.reader = self.reader.resources.enter_context(copy)
        self.entries = copy.contents.entries
        self.damage += copy.contents.damage
        return segments_of(self.entries, self._times)[0]

    def place(self, piece: np.void) -> str:
        return self.reader.place(self.entries[piece["row"]])

    def records(self, piece: np.void, errors: RecordErrors) -> Array:
        """Return the valid records of a piece, in order. Raises DamageError."""
        stored = records_of(self.reader.content(self.entries[piece["row"]]))
        whole = piece["stop"] == self.entries["count"][piece["row"]]
        stored = stored[piece["start"] : None if whole else piece["stop"]]
        if self._all_valid(stored, piece["low_us"], piece["high_us"]):
            return stored
        keep = (piece["low_us"] <= stored["timestamp"]) & (stored["timestamp"] <= piece["high_us"])
        if self.stream.kind == EVENTS and self.stream.size:
            for column, limit in _columns(stored, self.stream.size):
                keep &= column < limit
        kept = picked(stored, keep)
        errors.lost.add(len(stored) - len(kept), self.place(piece))
        errors.moved.add(int((np.diff(kept["timestamp"]) < 0).sum()), self.place(piece))
        return in_order(kept)

    def small_run(self, pieces: Array) -> int:
        """Count the small packets of events with which `pieces` starts."""
        ahead = pieces[: MAX_JOINED_PACKETS * (self.stream.kind == EVENTS)]
        counts = self.entries["count"][ahead["row"]]
        small = (counts < SMALL_EVENTS) & (ahead["stop"] - ahead["start"] == counts)
        return len(small) if small.all() else int(small.argmin())

    def joined(self, pieces: Array) -> Array | None:
        """Read a run of small packets at once, or return None if one has an invalid record."""
        with suppress(DamageError):
            events = self.reader.joined_events(self.entries[pieces["row"]])
            if self._all_valid(events, pieces["low_us"][0], pieces["high_us"][-1]):
                return events
        return None

    def _all_valid(self, records: Array, low_us: int, high_us: int) -> bool:
        times = records["timestamp"]
        if not len(times):
            return True
        if times[0] < low_us or times[-1] > high_us or (times[1:] < times[:-1]).any():
            return False
        if self.stream.kind != EVENTS or not self.stream.size:
            return True
        return all(column.max() < limit for column, limit in _columns(records, self.stream.size))

    def _times(self, row: int) -> Array:
        try:
            times = records_of(self.reader.content(self.entries[row]))["timestamp"]
        except DamageError:  # which is reported when its turn comes
            return np.zeros(0, np.int64)
        return times.clip(-MAX_TIME_US, MAX_TIME_US)


def _columns(events: Array, size: Size) -> list[tuple[Array, int]]:
    """Each column, with negative values made huge, and its limit."""
    return [
        (events["x"].view("<u2"), size[0]),
        (events["y"].view("<u2"), size[1]),
        (events["polarity"].view("u1"), 2),
    ]


class Cursor:
    """Gives a track's records from `start_us` on, in order, for frames that are on one clock.

    `rank` tells which of the recording's clocks that is, between 0 for the first and 1.
    """

    def __init__(self, track: Track, start_us: float, rank: float, errors: RecordErrors) -> None:
        self._track = track
        self._rank = rank
        self._errors = errors
        self._given_us = start_us  # all that is earlier has been given, or is not wanted
        self._ahead: Array = np.zeros(0, PIECE)
        self._segment: Array | None = None
        self._held: deque[Array] = deque()  # batches that follow each other in time
        self._singly = (
            0  # packets still to take one by one, since one of them has an invalid record
        )

    def until(self, frame_us: int, end_us: float) -> Iterator[Array | Notice]:
        """Yield the records before `end_us`, of the segment that a frame at `frame_us` is in."""
        if self._track.segments and (
            self._segment is None or frame_us > self._segment["last_us"][-1]
        ):
            segment = self._segment_of(frame_us)
            if segment is not self._segment:
                if self._segment is not None:
                    yield from self._take(min(end_us, self._segment["last_us"][-1] + 1))
                self._turn_to(segment)
        yield from self._take(end_us)

    def _segment_of(self, frame_us: int) -> Array:
        segments = self._track.segments

        def distance(number: int) -> tuple[int, float]:
            first, last = segments[number]["first_us"][0], segments[number]["last_us"][-1]
            outside = max(first - NEAR_US - frame_us, frame_us - last - NEAR_US, 0)
            return outside, abs((number + 0.5) / len(segments) - self._rank)

        return segments[min(range(len(segments)), key=distance)]

    def _turn_to(self, segment: Array) -> None:
        self._segment = segment
        self._ahead = segment[bisect_left(segment["high_us"], self._given_us) :]
        self._held.clear()

    def _take(self, end_us: float) -> Iterator[Array | Notice]:
        while True:
            # Up to here, no packet that is still unread can hold a valid record.
            complete_us = self._ahead["low_us"][0] if len(self._ahead) else math.inf
            yield from self._give(min(end_us, complete_us))
            if complete_us >= end_us:
                return
            yield from self._read()

    def _give(self, end_us: float) -> Iterator[Array]:
        while self._held:
            batch = self._held.popleft()
            split = index_at(batch, end_us)
            if split:
                yield batch[:split]
            if split < len(batch):
                self._held.appendleft(batch[split:])
                break
        self._given_us = max(self._given_us, end_us)

    def _read(self) -> Iterator[Notice]:
        count = 0 if self._singly else self._track.small_run(self._ahead)
        records = self._track.joined(self._ahead[:count]) if count > 1 else None
        piece = self._ahead[0]
        if records is not None:
            self._ahead = self._ahead[count:]
        else:
            self._singly = max(self._singly, count, 1) - 1
            self._ahead = self._ahead[1:]
            try:
                records = self._track.records(piece, self._errors)
            except DamageError as error:
                yield Notice("damage", skipped(self._track.place(piece), error))
                return
        self._hold(records[index_at(records, self._given_us) :], piece)

    def _hold(self, records: Array, piece: np.void) -> None:
        if not len(records):
            return
        if self._held and records["timestamp"][0] < self._held[-1]["timestamp"][-1]:
            self._errors.moved.add(1, self._track.place(piece))
            records = in_order(joined([*self._held, records]))
            self._held.clear()
        self._held.append(records)
