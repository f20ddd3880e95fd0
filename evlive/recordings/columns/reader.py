"""What the layouts of tables share: the step from columns to packets."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.packets import Array, Frame, Size
from evlive.recordings.cache import Progress, cached_contents
from evlive.recordings.columns.conventions import (
    Conventions,
    coarse_step_us,
    event_conventions,
    frame_interval,
    imu_conventions,
    microseconds,
    unit_of_frames,
    unit_of_records,
)
from evlive.recordings.damage import DamageError
from evlive.recordings.reader import (
    ENTRY,
    EVENTS,
    FRAMES,
    IMUS,
    MAX_EXPOSURE_US,
    Content,
    Contents,
    Reader,
    Stream,
)

ONE_CAMERA = "DAVIS"  # the name where a layout has none


@dataclass
class SeriesIndex:
    """A series' packets. Their times are still in the file's unit."""

    # offset, size, detail, count, first time, last time
    rows: list[tuple[int, int, int, int, float, float]] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)

    @property
    def times(self) -> Array:
        return np.array([row[4:] for row in self.rows], float).reshape(-1, 2)


class Series(ABC):
    """One stream of a layout. Making one reads next to nothing."""

    kind: str
    name: str
    camera: str
    time_unit: str | None = None  # where the file states it; known after `scan`
    has_named_columns = False

    @abstractmethod
    def scan(self, progress: Progress) -> SeriesIndex: ...

    @abstractmethod
    def read(self, entry: np.void) -> Sequence[Array]:
        """Return an image alone, the columns t x y p, or t and six of an IMU in SI units."""

    def place(self, entry: np.void) -> str:
        return f"row {entry['offset']} of {self.name}"


class ColumnReader(Reader):
    """A stream's number is its place in `_series`, and its `layout` holds its `Conventions`."""

    _series: Sequence[Series]

    def _open(
        self,
        path: Path,
        files: Sequence[Path],
        progress: Progress | None,
        depends_on: object = None,
    ) -> None:
        self.path = path
        self.files = files
        self.contents = cached_contents(files, self._scan, progress, depends_on)

    def _stated_size(self) -> Size | None:
        """The sensor's, where the layout has it. Otherwise it is the frames'."""
        return None

    def _lens(self, size: Size, damage: list[str]) -> Lens | None:
        return None

    def place(self, entry: np.void) -> str:
        return self._series[int(entry["stream"])].place(entry)

    def content(self, entry: np.void) -> Content:
        stream = self.contents.streams[int(entry["stream"])]
        first, *columns = self._series[stream.id].read(entry)
        if stream.kind == FRAMES:
            exposure_us = int(entry["last_us"] - entry["first_us"])
            if not 0 <= exposure_us <= MAX_EXPOSURE_US:
                raise DamageError("its exposure is impossible")
            return Frame(first, int(entry["first_us"]), exposure_us)
        conventions = Conventions(*json.loads(stream.layout))
        return (conventions.imu if stream.kind == IMUS else conventions.events)(first, *columns)

    def _scan(self, progress: Progress) -> Contents:
        contents = Contents({}, np.zeros(0, ENTRY))
        tables: dict[int, Array] = {}
        frames: dict[str, _Frames] = {}
        # The frames come first, since the other series are read so as to fit them.
        for number, series in sorted(enumerate(self._series), key=lambda it: it[1].kind != FRAMES):
            index = series.scan(progress if series.kind != IMUS else lambda _: None)
            contents.damage += index.damage
            own_frames = frames.get(series.camera, _Frames())
            if series.kind == FRAMES:
                conventions = Conventions(unit_of_frames(index.times[:, 0], series.time_unit))
                entries = _entries(number, index, conventions.unit)
                size = self._size_of(series, entries)
                frames[series.camera] = _Frames(entries["first_us"], conventions.unit, size)
            else:
                size = self._sensor_size(own_frames.size) if series.kind == EVENTS else None
                conventions = _inferred(series, index, own_frames, size, contents)
                entries = _entries(number, index, conventions.unit)
            is_usual = conventions.unit in ("seconds", series.time_unit)
            if series.kind != IMUS and len(entries) and not is_usual:
                contents.notes.append(
                    f"took the times of {series.name} to be in {conventions.unit}"
                )
            layout = json.dumps(astuple(conventions))
            tables[number] = entries
            contents.streams[number] = Stream(
                number, series.kind, series.name, series.camera, size, layout=layout
            )
        contents.streams = dict(sorted(contents.streams.items()))
        contents.entries = np.concatenate([contents.entries, *(tables[n] for n in sorted(tables))])
        for camera, each in frames.items():
            if each.size and (lens := self._lens(each.size, contents.damage)):
                contents.lenses[camera] = lens
        return contents

    def _size_of(self, series: Series, entries: Array) -> Size | None:
        for entry in entries:
            try:
                height, width = series.read(entry)[0].shape[:2]
            except DamageError:
                continue
            return width, height
        return (1, 1) if len(entries) else None  # every frame is damaged, as will be reported

    def _sensor_size(self, of_frames: Size | None) -> Size | None:
        stated = self._stated_size()
        # Writers swap the two sides, and crop a few rows, so only another sensor counts.
        if stated and not (of_frames and np.allclose(sorted(stated), sorted(of_frames), rtol=0.1)):
            return stated
        return of_frames


@dataclass
class _Frames:
    stamps_us: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    unit: str = "seconds"
    size: Size | None = None


def _inferred(
    series: Series, index: SeriesIndex, frames: _Frames, size: Size | None, contents: Contents
) -> Conventions:
    """Also notes what it assumed, and empties the index of events whose times are lost."""
    entries, blocks = _entries(0, index, "seconds"), []
    for row in sorted({0, len(entries) // 2, len(entries) - 1}) if len(entries) else ():
        with suppress(DamageError):
            blocks.append(series.read(entries[row]))
    if not blocks:
        return Conventions(frames.unit)
    sample = [np.concatenate(column) for column in zip(*blocks, strict=True)]
    count = int(entries["count"].sum())
    unit = unit_of_records(sample[0], count, frames.stamps_us, frames.unit, series.time_unit)
    if series.kind == IMUS:
        return imu_conventions(unit, sample, series.has_named_columns)
    if step_us := coarse_step_us(microseconds(np.append(sample[0], index.times), unit)):
        cause = "as by a spreadsheet or by 32-bit floats"
        if step_us > 2 * (frame_interval(frames.stamps_us) or 1e6):
            contents.damage.append(
                f"left out {series.name}, whose times were saved with too few digits to tell one "
                f"frame from the next, {cause}"
            )
            index.rows.clear()
        else:
            contents.notes.append(
                f"the times of {series.name} are rounded to {step_us / 1000:.3g} ms, {cause}"
            )
    conventions = event_conventions(unit, sample, size)
    contents.notes += conventions.notes_on_events(series.name)
    return conventions


def _entries(stream: int, index: SeriesIndex, unit: str) -> Array:
    entries = np.zeros(len(index.rows), ENTRY)
    entries["stream"] = stream
    for column, name in enumerate(("offset", "size", "detail", "count")):
        entries[name] = [row[column] for row in index.rows]
    entries["first_us"], entries["last_us"] = microseconds(index.times, unit).T
    return entries
