"""A recording in any format as a source: seekable, unpaced, and in order however it was written."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from evlive.clock import reset_indices
from evlive.errors import EvliveError, Report, quiet
from evlive.packets import Array, Deadline, Frame, Notice, Packet, Readings
from evlive.recordings.cache import Progress
from evlive.recordings.choice import choose_streams
from evlive.recordings.coverage import check_coverage
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.formats import open_reader
from evlive.recordings.frames import FrameSequence
from evlive.recordings.reader import EVENTS
from evlive.recordings.track import Cursor, RecordErrors, Track
from evlive.source import Source, SourceInfo

USUAL_INTERVAL_US = 40_000
LEAD_US = 250_000  # events are given from this long before the first frame, for windows by count
TRAIL_US = 10_000  # and up to this long after each exposure
MAX_DAMAGE_LINES = 10  # lines at the opening


class Recording(Source):
    """One camera of a file or folder. Safe to share between threads.

    `bits` and `bayer` say how its frames are stored. `progress` replaces the bar that a long first
    opening shows.
    """

    def __init__(
        self,
        path: Path,
        camera: str | None = None,
        bits: int | None = None,
        bayer: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.reader = open_reader(path, progress)
        try:
            self.streams = choose_streams(self.reader, camera)
            frames, events = self.streams.frames, self.streams.events
            size = (events or frames).size
            assert size
            self._sequence = FrameSequence(self.reader, frames, size, bits, bayer, progress)
            self._events = [Track(self.reader, events, progress)] if events else []
        except BaseException:
            self.close()
            raise
        self.path = self.reader.path
        self.cameras = self.streams.cameras
        lens = self.reader.contents.lenses.get(frames.camera)
        label = self.path.name or self.path.resolve().name
        self.info = SourceInfo(
            label, frames.camera, size, lens if lens and lens.size == size else None
        )
        self.frames = self._sequence.entries
        self.frame_count = len(self.frames)
        self.first_frame_size = self._sequence.first_size
        steps = np.diff(self.frames["first_us"])
        self.interval_us = (
            int(np.median(steps[steps > 0])) if (steps > 0).any() else USUAL_INTERVAL_US
        )
        # Time since the first frame, which goes on across resets of the clock.
        resets = reset_indices(self.frames["first_us"], ordered=True)
        steps[resets - 1] = self.interval_us
        self.positions_us = np.append(0, np.cumsum(steps))
        self._clock_edges = [0, *resets.tolist(), self.frame_count]
        coverage = check_coverage(
            self.frames["first_us"],
            self.positions_us,
            self.interval_us,
            [each for track in self._events for each in track.segments],
            frames.clock_rate,
        )
        self.clocks_diverge = coverage.clocks_diverge  # the events' and the frames'
        self.notices = self._opening_notices() + [Notice("note", each) for each in coverage.notes]

    def _opening_notices(self) -> list[Notice]:
        damage = [*self.reader.contents.damage, *self._sequence.damage]
        damage += [line for track in self._events for line in track.damage]
        if (more := len(damage) - MAX_DAMAGE_LINES) > 0:
            damage[MAX_DAMAGE_LINES:] = [
                f"{more:,} more places are damaged; evlive info lists them"
            ]
        notes = [*self.reader.contents.notes, *self.streams.notes, *self._sequence.notes]
        return [Notice("damage", line) for line in damage] + [Notice("note", n) for n in notes]

    def close(self) -> None:
        self.reader.close()

    @property
    def paths(self) -> list[Path]:
        """Its file or folder, and every file that it reads: what no output may replace."""
        return [self.path, *self.reader.image_files()]

    @property
    def duration_us(self) -> int:
        return int(self.positions_us[-1]) + self.interval_us

    @property
    def event_span_us(self) -> tuple[int, int] | None:
        """The earliest and the latest time of the events, from the index alone."""
        segments = [each for track in self._events for each in track.segments]
        if not segments:
            return None
        return (
            min(int(each["first_us"][0]) for each in segments),
            max(int(each["last_us"].max()) for each in segments),
        )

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
                f"{self.path} has no frame in that range; it lasts {self.duration_us / 1e6:.2f} s"
            )
        return numbers

    def event_rates(self, offset_us: int = 0) -> Array:
        """Return the events a second from each frame to the next, from the index alone."""
        rates = np.zeros(self.frame_count)
        for segment in (each for track in self._events for each in track.segments):
            times = np.column_stack([segment["first_us"], segment["last_us"] + 1]).ravel()
            totals = np.append(0, (segment["stop"] - segment["start"]).cumsum()).repeat(2)[1:-1]
            before, after = (
                np.interp(self.frames["first_us"] + each, np.maximum.accumulate(times), totals)
                for each in (offset_us, offset_us + self.interval_us)
            )
            rates = np.maximum(rates, (after - before) * 1e6 / self.interval_us)
        return rates

    def frames_at(self, numbers: Iterable[int]) -> Iterator[Frame]:
        """Yield frames without reading any events. Damaged ones are passed over."""
        for number in numbers:
            with suppress(DamageError):
                yield self._sequence.frame(number)

    def packets(
        self, first: int = 0, stop: int | None = None, offset_us: int = 0, trail_us: int = 0
    ) -> Iterator[Packet]:
        """Yield the frames with these numbers, each after its events.

        A frame's events are taken to be `offset_us` late, and to go on for `trail_us` after it.
        """
        numbers = range(self.frame_count)[first:stop]
        for packet in self._walk(self._events, numbers, offset_us, TRAIL_US + trail_us):
            yield packet
            if isinstance(packet, Frame):
                yield Deadline()

    def everything(
        self, numbers: range | None = None
    ) -> Iterator[Frame | Array | Readings | Notice]:
        """Yield these frames with all events, IMU samples and triggers around them, for a copy.

        That is up to the neighbouring frames, or to the recording's ends where there are none.
        """
        numbers = range(self.frame_count) if numbers is None else numbers
        return self._walk(self._events + self._readings, numbers, to_the_neighbours=True)

    def readings(self, numbers: range, report: Report = quiet) -> Iterator[Readings]:
        """Yield the IMU samples (in g and degrees a second) and triggers of `everything`."""
        for track in self._readings:
            errors = RecordErrors(track.stream.kind)
            for clock, own in self._by_clock(numbers):
                start_us, end_us = self._reach(clock, own)
                cursor = Cursor(track, start_us, self._rank(clock), errors)
                for found in cursor.until(int(self.frames["first_us"][own.start]), end_us):
                    if isinstance(found, Notice):
                        report(found.text)
                    else:
                        yield Readings(found)
            for line in (*track.damage, *errors.lines()):
                report(line)

    @cached_property
    def _readings(self) -> list[Track]:
        streams = self.streams.imu, self.streams.triggers
        return [Track(self.reader, stream) for stream in streams if stream]

    def _walk(
        self,
        tracks: list[Track],
        numbers: range,
        offset_us: int = 0,
        trail_us: int = 0,
        to_the_neighbours: bool = False,
    ) -> Iterator[Frame | Array | Readings | Notice]:
        errors = [RecordErrors(track.stream.kind) for track in tracks]

        def until(frame_us: int, end_us: float) -> Iterator[Array | Readings | Notice]:
            for track, cursor in zip(tracks, cursors, strict=True):
                for each in cursor.until(frame_us, end_us):
                    bare = track.stream.kind == EVENTS or isinstance(each, Notice)
                    yield each if bare else Readings(np.asarray(each))

        for clock, own in self._by_clock(numbers):
            if own.start != numbers.start:
                yield Notice("clock reset", "the clock was reset while recording")
            frame_us = int(self.frames["first_us"][own.start]) + offset_us
            start_us, end_us = self._reach(clock, own)
            if not to_the_neighbours:
                start_us = frame_us - LEAD_US
            cursors = [
                Cursor(track, start_us, self._rank(clock), counted)
                for track, counted in zip(tracks, errors, strict=True)
            ]
            for number in own:
                try:
                    frame = self._sequence.frame(number)
                except DamageError as error:
                    yield Notice("damage", skipped(self.reader.place(self.frames[number]), error))
                    continue
                frame_us = frame.timestamp_us + offset_us
                yield from until(frame_us, frame_us + frame.exposure_us + trail_us)
                yield frame
            if to_the_neighbours:
                yield from until(frame_us, end_us)
        yield from (Notice("damage", line) for each in errors for line in each.lines())

    def _by_clock(self, numbers: range) -> Iterator[tuple[int, range]]:
        edges = self._clock_edges
        for clock in range(len(edges) - 1):
            if own := range(max(edges[clock], numbers.start), min(edges[clock + 1], numbers.stop)):
                yield clock, own

    def _rank(self, clock: int) -> float:
        return (clock + 0.5) / (len(self._clock_edges) - 1)

    def _reach(self, clock: int, own: range) -> tuple[float, float]:
        """Return the times of the frames on either side, if they are on the same clock."""
        times = self.frames["first_us"]
        return (
            int(times[own.start - 1]) if own.start > self._clock_edges[clock] else -math.inf,
            int(times[own.stop]) if own.stop < self._clock_edges[clock + 1] else math.inf,
        )
