"""One stream of events or readings: its packets in order of time, and their valid records."""

from contextlib import suppress

import numpy as np

from evlive.packets import EVENT, Array, Size, pick_events
from evlive.recordings.damage import DamageCounter, DamageError, skipped
from evlive.recordings.order import segments_of
from evlive.recordings.reader import EVENTS, KINDS, MAX_TIME_US, Reader, Stream, records_of

SMALL_EVENTS = 20_000  # in a packet; decoding fewer costs less than handling it
MAX_JOINED_PACKETS = 64  # some recorders write one every millisecond


class RecordErrors:
    """The single records that one reading of a stream had to leave out or move."""

    def __init__(self, kind: str) -> None:
        noun = "events" if kind == EVENTS else f"{KINDS[kind]} readings"
        fault = "time or place" if kind == EVENTS else "time"
        self.lost = DamageCounter(f"left out {{}} {noun} with a damaged {fault}")
        self.moved = DamageCounter(f"sorted {{}} {noun} that were out of order")

    def lines(self) -> list[str]:
        return self.lost.lines() + self.moved.lines()


class Track:
    def __init__(self, reader: Reader, stream: Stream) -> None:
        self.reader = reader
        self.stream = stream
        self.entries = reader.entries_of(stream)
        self.segments, moved = segments_of(self.entries, self._times)
        unused = np.ones(len(self.entries), bool)
        for segment in self.segments:
            unused[segment["row"]] = False
        self.damage = [
            skipped(reader.place(entry), "its time fits no other, or repeats one")
            for entry in self.entries[unused]
        ]
        if len(moved):
            swaps = DamageCounter(
                f"sorted {{}} packets of {KINDS[stream.kind]} that were out of order"
            )
            swaps.add(len(moved), reader.place(self.entries[moved[0]]))
            self.damage += swaps.lines()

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


def picked(records: Array, selection: Array) -> Array:
    return pick_events(records, selection) if records.dtype == EVENT else records[selection]


def in_order(records: Array) -> Array:
    return picked(records, np.argsort(records["timestamp"], kind="stable"))


def _columns(events: Array, size: Size) -> list[tuple[Array, int]]:
    """Each column, with negative values made huge, and its limit."""
    return [
        (events["x"].view("<u2"), size[0]),
        (events["y"].view("<u2"), size[1]),
        (events["polarity"].view("u1"), 2),
    ]
