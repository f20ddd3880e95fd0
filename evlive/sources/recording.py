"""An .aedat4 file as a source: seekable, unpaced, and in time order however it was written."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from evlive.aedat.compression import DamageError
from evlive.aedat.reader import AedatFile
from evlive.errors import EvliveError
from evlive.sources.base import Source, SourceInfo
from evlive.sources.streams import choose_streams
from evlive.stream import (
    CLOCK_RESET_US,
    NO_EVENTS,
    Array,
    Frame,
    Notice,
    Packet,
    Watermark,
    index_at,
    sound_events,
)

USUAL_INTERVAL_US = 40_000
# Events are given from this long before the first frame, and up to this long after each exposure,
# so that windows by count and calibrated time offsets find theirs.
LEAD_US, TRAIL_US = 250_000, 10_000


class Recording(Source):
    def __init__(self, path: Path, camera: str | None = None) -> None:
        self.file = AedatFile(path)
        try:
            self._survey(camera)
        except BaseException:
            self.close()
            raise

    def _survey(self, camera: str | None) -> None:
        file = self.file
        self.frame_stream, event_stream = choose_streams(file, camera)
        self.frames, wild_frames = file.entries_of(self.frame_stream)
        self.events, wild_events = (
            file.entries_of(event_stream) if event_stream else (file.entries[:0], [])
        )
        size = (event_stream or self.frame_stream).size
        assert size
        self.info = SourceInfo(file.path.name, self.frame_stream.camera, size)
        self.notices = [
            Notice("damage", line) for line in (*file.damage, *wild_frames, *wild_events)
        ]
        if not len(self.events):
            self.notices.append(Notice("note", "there are no events, so only the frames are used"))
        steps = np.diff(self.frames["first_us"])
        self.interval_us = (
            int(np.median(steps[steps > 0])) if (steps > 0).any() else USUAL_INTERVAL_US
        )
        # Time since the first frame, which goes on across resets of the clock.
        self.positions_us = np.append(0, np.cumsum(np.where(steps < 0, self.interval_us, steps)))
        self._check_frames()

    def _check_frames(self) -> None:
        """Frames and events must be of one sensor. Sixteen bits may hold 10, 12 or 16."""
        frames = self._stored_frames()
        first = next(frames, None)
        if first is None:
            raise EvliveError(f"every frame of {self.file.path} is damaged")
        self.first_frame_size = first.size
        declared, sensor = self.frame_stream.size or first.size, self.info.size
        if (declared != sensor and first.position == (0, 0)) or not self._fits(first):
            sizes = "the frames are {}x{} and the events {}x{}".format(*first.size, *sensor)
            raise EvliveError(
                f"in {self.file.path} {sizes}, so of different sensors; "
                "evlive needs both from one DAVIS"
            )
        used_bits = int(np.bitwise_or.reduce(first.image, axis=None))
        while (
            first.image.dtype != np.uint8 and used_bits < 1 << 12 and (frame := next(frames, None))
        ):
            used_bits |= int(np.bitwise_or.reduce(frame.image, axis=None))
        left_aligned = used_bits % 64 == 0 or used_bits >= 1 << 12
        self._shift = 8 if left_aligned else 2 if used_bits < 1 << 10 else 4

    def _stored_frames(self) -> Iterator[Frame]:
        for entry in self.frames:
            with suppress(DamageError):
                if isinstance(frame := self.file.content(entry), Frame):
                    yield frame

    def _fits(self, frame: Frame) -> bool:
        return all(
            0 <= at <= side - own
            for at, own, side in zip(frame.position, frame.size, self.info.size, strict=True)
        )

    @property
    def duration_us(self) -> int:
        return int(self.positions_us[-1]) + self.interval_us

    def frames_between(
        self, start_seconds: float = 0, duration_seconds: float | None = None
    ) -> range:
        """Return the numbers of the frames in a half-open range of time since the first frame."""
        start_us = round(start_seconds * 1e6)
        end_us = (
            self.duration_us
            if duration_seconds is None
            else start_us + round(duration_seconds * 1e6)
        )
        numbers = range(*self.positions_us.searchsorted([start_us, end_us]).tolist())
        if not numbers:
            raise EvliveError(
                f"{self.file.path} has no frame in that range; "
                f"it lasts {self.duration_us / 1e6:.2f} s"
            )
        return numbers

    def event_rates(self) -> Array:
        """Return the events a second from each frame to the next, from the index alone."""
        rates = np.zeros(len(self.frames))
        for stretch in _stretches(self.events):
            times = np.column_stack([stretch["first_us"], stretch["last_us"] + 1]).ravel()
            totals = np.append(0, stretch["count"].cumsum()).repeat(2)[1:-1]
            before, after = (
                np.interp(self.frames["first_us"] + each, times, totals)
                for each in (0, self.interval_us)
            )
            rates = np.maximum(rates, (after - before) * 1e6 / self.interval_us)
        return rates

    def close(self) -> None:
        self.file.close()

    def packets(self, first: int = 0, stop: int | None = None) -> Iterator[Packet]:
        """Yield the frames with these numbers, each after its events."""
        cursor, previous_us = None, 0
        for number, entry in enumerate(self.frames[first:stop], first):
            try:
                frame = self._frame(entry, number)
            except DamageError as error:
                yield _skipped(entry, error)
                continue
            if cursor is None or frame.timestamp_us < previous_us:
                if cursor:
                    yield Notice("clock reset", "the clock was reset while recording")
                cursor = _EventCursor(self, frame, int(entry["offset"]))
            previous_us = frame.timestamp_us
            yield from cursor.until(frame.end_us + TRAIL_US)
            yield Watermark(frame.end_us + TRAIL_US)
            yield frame

    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Yield frames without reading any events. Damaged ones are passed over."""
        for number in numbers:
            with suppress(DamageError):
                yield self._frame(self.frames[number], number)

    def _frame(self, entry: np.void, number: int) -> Frame:
        frame = self.file.content(entry)
        assert isinstance(frame, Frame)
        if not self._fits(frame):
            raise DamageError("its image does not fit on the sensor")
        if abs(frame.timestamp_us - entry["first_us"]) > CLOCK_RESET_US:
            raise DamageError("its time is not the one in the index")
        image = (
            frame.image
            if frame.image.dtype == np.uint8
            else (frame.image >> self._shift).astype(np.uint8)
        )
        return replace(frame, image=np.ascontiguousarray(image), number=number)


def _stretches(entries: Array) -> list[Array]:
    """Split packets where the clock was reset."""
    return (
        np.split(entries, np.flatnonzero(np.diff(entries["first_us"]) < 0) + 1)
        if len(entries)
        else []
    )


def _skipped(entry: np.void, error: DamageError) -> Notice:
    return Notice("damage", f"skipped a damaged packet at byte {entry['offset']}: {error}")


class _EventCursor:
    """Walks through the events of one stretch of the clock."""

    def __init__(self, recording: Recording, frame: Frame, frame_offset: int) -> None:
        self._recording, self._held = recording, NO_EVENTS
        self._newest_us = frame.timestamp_us - LEAD_US
        entries = recording.events

        def distance(stretch: Array) -> tuple[bool, int]:
            """Of the stretches that cover the frame's time, the nearest in the file is its own."""
            at = min(int(stretch["last_us"].searchsorted(frame.timestamp_us)), len(stretch) - 1)
            covers = (
                stretch["first_us"][0] - LEAD_US <= frame.timestamp_us <= stretch["last_us"][-1]
            )
            return not covers, abs(int(stretch["offset"][at]) - frame_offset)

        own = min(_stretches(entries), key=distance, default=entries)
        self._entries = iter(own[own["last_us"] >= self._newest_us])

    def until(self, end_us: int) -> Iterator[Packet]:
        while True:
            due, self._held = np.split(self._held, [index_at(self._held, end_us)])
            if len(due):
                yield due
            if len(self._held) or (entry := next(self._entries, None)) is None:
                return
            try:
                stored = self._recording.file.content(entry)
            except DamageError as error:
                yield _skipped(entry, error)
                continue
            assert isinstance(stored, np.ndarray)
            events = sound_events(stored, self._recording.info.size)
            if lost := len(stored) - len(events):
                yield Notice(
                    "damage",
                    f"left out {lost} events that are off the sensor or out of order, "
                    f"at byte {entry['offset']}",
                )
            self._held = events[index_at(events, self._newest_us) :]
            if len(self._held):
                self._newest_us = int(self._held["timestamp"][-1])
