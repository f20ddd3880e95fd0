"""HDF5 as MVSEC lays it out, and as event_utils does for HQF and REBlur."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array, Size
from evlive.recordings.cache import Progress
from evlive.recordings.choice import listed
from evlive.recordings.columns.arrays import ArrayFrames, ArrayRecords
from evlive.recordings.columns.reader import ONE_CAMERA, ColumnReader, Series, SeriesIndex
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.hdf5 import Hdf5File
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, Contents
from evlive.recordings.stored_images import as_image

EVENT_COLUMNS = "events/ts", "events/xs", "events/ys", "events/ps"


class Hdf5Columns(ColumnReader):
    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        self._file = file = self.resources.enter_context(Hdf5File(path))
        if all(map(file.has, EVENT_COLUMNS)):
            self.format = "HDF5 of event_utils"
            tables = [file.dataset(name) for name in EVENT_COLUMNS]
            events = ArrayRecords(EVENTS, "events", ONE_CAMERA, tables, [1] * 4, range(4))
            self._series = [events, _NamedImages(file)]
        else:
            self.format = "HDF5 of MVSEC"
            self._series = [each for group in file.groups() for each in _mvsec(file, group)]
        if not self._series:
            raise EvliveError(_of_another_layout(file))
        self._open(path, [path], progress)

    def _scan(self, progress: Progress) -> Contents:
        contents = super()._scan(progress)
        contents.damage[:0] = self._file.damage
        return contents

    def _stated_size(self) -> Size | None:
        with suppress(ValueError, OverflowError):
            (sides,) = self._file.attributes("/", ["sensor_resolution"])
            if sides is not None and sides.size > 1 and sides.min() > 0:
                return int(sides.flat[1]), int(sides.flat[0])
        return None


def _mvsec(file: Hdf5File, group: str) -> Iterator[Series]:
    camera = group.strip("/") or ONE_CAMERA
    if file.has(group + "events") and (events := file.dataset(group + "events")).shape[1:] == (4,):
        yield ArrayRecords(EVENTS, group[1:] + "events", camera, [events], [4], [2, 0, 1, 3])
    if file.has(group + "image_raw") and file.has(group + "image_raw_ts"):
        images, times = file.dataset(group + "image_raw"), file.dataset(group + "image_raw_ts")
        yield ArrayFrames(group[1:] + "image_raw", camera, images, times)
    if file.has(group + "imu") and file.has(group + "imu_ts"):
        tables = [file.dataset(group + "imu_ts"), file.dataset(group + "imu")]
        if tables[1].shape[1:] == (6,):
            yield ArrayRecords(IMUS, group[1:] + "imu", camera, tables, [1, 6], range(7))


def _of_another_layout(file: Hdf5File) -> str:
    if file.damage:
        return f"{file.path} is {file.condition}, and what is left of it cannot be read"
    held = []
    for name in file.names_in("/"):
        inner = file.names_in(name)
        held += [f"{name}/{each}" for each in inner] if 0 < len(inner) < 6 else [name]
    return (
        f"{file.path} is HDF5 that holds {listed(held) or 'nothing'}; evlive needs frames and raw "
        "events, in the layout of MVSEC, event_utils or DDD20"
    )


class _NamedImages(Series):
    """One dataset for each frame, with its time as an attribute."""

    kind = FRAMES
    name = "images"
    camera = ONE_CAMERA

    def __init__(self, file: Hdf5File) -> None:
        self._file = file

    @cached_property
    def _names(self) -> list[str]:
        names = sorted(self._file.names_in(self.name), key=lambda name: (len(name), name))
        return [f"{self.name}/{name}" for name in names]

    def scan(self, progress: Progress) -> SeriesIndex:
        index = SeriesIndex()
        for number, name in enumerate(self._names):
            progress(number / len(self._names))
            try:
                index.rows.append((number, 1, 0, 1, *self._exposure(name)))
            except DamageError as error:
                index.damage.append(skipped(name, error))
        return index

    def _exposure(self, name: str) -> tuple[float, float]:
        stamp, start, end = (
            each.item() if each is not None and each.size == 1 else None
            for each in self._file.attributes(name, ["timestamp", "exposure_start", "exposure_end"])
        )
        if start is not None and end is not None:
            return start, end
        if stamp is None:
            raise DamageError("it has no timestamp")
        return stamp, stamp

    def read(self, entry: np.void) -> Sequence[Array]:
        return [as_image(self._file.dataset(self.place(entry))[:])]

    def place(self, entry: np.void) -> str:
        return self._names[int(entry["offset"])]
