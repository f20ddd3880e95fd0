"""What the layouts of tables share: the unit of time, and the step from columns to packets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.packets import Array, Frame, Size, make_events
from evlive.recordings.cache import Progress, cached_contents
from evlive.recordings.damage import DamageError
from evlive.recordings.reader import (
    ENTRY,
    EVENTS,
    FRAMES,
    IMUS,
    MAX_EXPOSURE_US,
    MAX_TIME_US,
    Content,
    Contents,
    Reader,
    Stream,
)
from evlive.recordings.units import STANDARD_GRAVITY, imu_readings_of_si

ONE_CAMERA = "DAVIS"  # the name where a layout has none
UNITS_US = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}
# A frame interval of less than this many is taken to be in that unit.
INTERVALS = {"seconds": 5, "milliseconds": 500, "microseconds": 1e6, "nanoseconds": np.inf}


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

    @abstractmethod
    def scan(self, progress: Progress) -> SeriesIndex: ...

    @abstractmethod
    def read(self, entry: np.void) -> Sequence[Array]:
        """Return an image alone, the columns t x y p, or t and six of an IMU in SI units."""

    def place(self, entry: np.void) -> str:
        return f"row {entry['offset']} of {self.name}"


class ColumnReader(Reader):
    """A stream's number is its place in `_series`, and its `layout` its unit of time."""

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
        times = microseconds(first, stream.layout)
        if stream.kind == IMUS:
            accelerations, rates = np.column_stack(columns[:3]), np.column_stack(columns[3:])
            if _usual_size(rates) > max(_usual_size(accelerations), STANDARD_GRAVITY / 2):
                accelerations, rates = rates, accelerations  # the rates came first
            return imu_readings_of_si(times, accelerations, rates)
        x, y, polarity = columns
        return make_events(times, _coordinates(x), _coordinates(y), polarity > 0)

    def _scan(self, progress: Progress) -> Contents:
        indexes = [
            each.scan(progress if each.kind != IMUS else lambda _: None) for each in self._series
        ]
        contents = Contents({}, np.zeros(0, ENTRY))
        tables = [contents.entries]
        for number, (series, index) in enumerate(zip(self._series, indexes, strict=True)):
            frames = next(
                (
                    found
                    for each, found in zip(self._series, indexes, strict=True)
                    if (each.kind, each.camera) == (FRAMES, series.camera) and found.rows
                ),
                SeriesIndex(),
            )
            unit = _unit_of(index, frames)
            if unit != "seconds" and series.kind != IMUS and frames.rows:
                contents.notes.append(f"took the times of {series.name} to be in {unit}")
            tables.append(_entries(number, index, unit))
            contents.damage += index.damage
            size = self._size_of(series, tables[-1]) if series.kind == FRAMES else None
            contents.streams[number] = Stream(
                number, series.kind, series.name, series.camera, size, layout=unit
            )
        contents.entries = np.concatenate(tables)
        self._give_sizes(contents)
        return contents

    def _size_of(self, series: Series, entries: Array) -> Size | None:
        for entry in entries:
            try:
                height, width = series.read(entry)[0].shape[:2]
            except DamageError:
                continue
            return width, height
        return (1, 1) if len(entries) else None  # every frame is damaged, as will be reported

    def _give_sizes(self, contents: Contents) -> None:
        streams, stated = list(contents.streams.values()), self._stated_size()
        sizes = {each.camera: each.size for each in streams if each.size}
        for stream in (each for each in streams if each.kind == EVENTS):
            size = sizes.get(stream.camera)
            # Writers swap the two sides, and crop a few rows, so only another sensor counts.
            if stated and not (size and np.allclose(sorted(stated), sorted(size), rtol=0.1)):
                size = stated
            contents.streams[stream.id] = replace(stream, size=size)
        for camera, size in sizes.items():
            if lens := self._lens(size, contents.damage):
                contents.lenses[camera] = lens


def microseconds(times: Array, unit: str) -> Array:
    if times.dtype.kind in "iu" and unit == "nanoseconds":
        return (times.astype(np.int64) + 500) // 1000
    with np.errstate(all="ignore"):
        scaled = np.multiply(times, UNITS_US[unit], dtype=np.float64)
        # Unlike clip, these two also turn what is not a number into an outlier time.
        np.fmin(np.fmax(scaled, -MAX_TIME_US, out=scaled), MAX_TIME_US, out=scaled)
        return np.rint(scaled, out=scaled).astype(np.int64)


def _usual_size(vectors: Array) -> float:
    return float(np.median(np.nan_to_num(np.abs(vectors)).max(1)))


def _coordinates(values: Array) -> Array:
    """What 16 bits cannot hold goes off the sensor, and does not wrap around onto it."""
    if values.dtype.kind != "f" and values.itemsize <= 2:
        return values
    with np.errstate(all="ignore"):
        values = np.fmin(np.fmax(values, -1, dtype=np.float32), np.iinfo(np.int16).max)
        return np.rint(values, out=values)


def _unit_of(index: SeriesIndex, frames: SeriesIndex) -> str:
    """The layouts say seconds, but people also save counts of smaller units."""
    own, stamps = (each.times[np.isfinite(each.times).all(1)] for each in (index, frames))
    if not (len(own) and len(stamps)):
        return "seconds"
    whole = bool((own % 1 == 0).all())
    if len(stamps) < 2:
        return "microseconds" if whole and (stamps % 1 == 0).all() and own.any() else "seconds"
    interval = float(np.median(np.abs(np.diff(stamps[:, 0]))))
    unit = next((name for name, limit in INTERVALS.items() if interval < limit), "seconds")
    if unit != "seconds" or index is frames or not whole or not (span := np.ptp(own)):
        return unit
    # Whole numbers beside frames in seconds: the unit in which both last about as long.
    frames_us = max(interval * len(stamps) * 1e6, 1)
    return min(UNITS_US, key=lambda name: abs(np.log(span * UNITS_US[name] / frames_us)))


def _entries(stream: int, index: SeriesIndex, unit: str) -> Array:
    entries = np.zeros(len(index.rows), ENTRY)
    entries["stream"] = stream
    for column, name in enumerate(("offset", "size", "detail", "count")):
        entries[name] = [row[column] for row in index.rows]
    entries["first_us"], entries["last_us"] = microseconds(index.times, unit).T
    return entries
