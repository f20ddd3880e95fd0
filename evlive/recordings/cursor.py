"""Follows a track alongside the frames, however the file interleaves the two."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator

import numpy as np

from evlive.packets import EVENT, Array, Notice, index_at, join_events
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.order import PIECE
from evlive.recordings.track import RecordErrors, Track, in_order

NEAR_US = 250_000  # a segment that starts this long after a frame may still be the frame's own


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
            join = join_events if records.dtype == EVENT else np.concatenate
            records = in_order(join([*self._held, records]))
            self._held.clear()
        self._held.append(records)
