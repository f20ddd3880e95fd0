"""An .aedat4 file as a source: seekable, unpaced, and in time order however it was written."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from evlive.errors import EvliveError
from evlive.packets import (
    CLOCK_RESET_US,
    Array,
    Deadline,
    Frame,
    Notice,
    Packet,
)
from evlive.recordings.aedat4.compression import DamageError
from evlive.recordings.aedat4.event_cursor import EventCursor, skipped, stretches_of
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.streams import choose_streams
from evlive.source import Source, SourceInfo

USUAL_INTERVAL_US = 40_000
TRAIL_US = 10_000  # events are given up to this long after each exposure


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
        self._stretches = stretches_of(self.events)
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
        for stretch in self._stretches:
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

    def packets(
        self, first: int = 0, stop: int | None = None, offset_us: int = 0, trail_us: int = 0
    ) -> Iterator[Packet]:
        """Yield the frames with these numbers, each after its events.

        A frame's events are taken to be `offset_us` late, and to go on for `trail_us` after it.
        """
        cursor, previous_us = None, 0
        for number, entry in enumerate(self.frames[first:stop], first):
            try:
                frame = self._frame(entry, number)
            except DamageError as error:
                yield skipped(entry, error)
                continue
            late = replace(frame, timestamp_us=frame.timestamp_us + offset_us)
            if cursor is None or frame.timestamp_us < previous_us:
                if cursor:
                    yield Notice("clock reset", "the clock was reset while recording")
                cursor = EventCursor(self.file, self._stretches, self.info.size, late)
            previous_us = frame.timestamp_us
            yield from cursor.until(late, int(entry["offset"]), late.end_us + TRAIL_US + trail_us)
            yield frame
            yield Deadline()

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
