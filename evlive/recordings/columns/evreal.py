"""EVREAL's folders of NumPy files."""

import json
import math
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from evlive.errors import EvliveError
from evlive.packets import Array, Size
from evlive.recordings.cache import Progress
from evlive.recordings.columns.arrays import ArrayFrames, ArrayRecords
from evlive.recordings.columns.reader import ONE_CAMERA, ColumnReader, Series
from evlive.recordings.damage import DamageError, checked, ended
from evlive.recordings.reader import EVENTS, Contents
from evlive.recordings.shared_file import SharedFile

EVENT_FILES = "events_ts.npy", "events_xy.npy", "events_p.npy"
FRAME_FILES = "images.npy", "images_ts.npy"
METADATA = "metadata.json"


class EvrealFolder(ColumnReader):
    format = "EVREAL folder"

    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        self._tables: list[NpyTable] = []
        series: list[Series] = []
        if events := self._all_of(path, EVENT_FILES):
            series.append(ArrayRecords(EVENTS, "events", ONE_CAMERA, events, [1, 2, 1], range(4)))
        if frames := self._all_of(path, FRAME_FILES):
            series.append(ArrayFrames("images", ONE_CAMERA, *frames))
        self._series = series
        files = [each.file.path for each in self._tables]
        self._open(path, files + list(path.glob(METADATA)), progress)

    def _all_of(self, folder: Path, names: tuple[str, ...]) -> list["NpyTable"]:
        missing = [name for name in names if not (folder / name).is_file()]
        if len(missing) == len(names):
            return []
        if missing:
            raise EvliveError(f"{folder} is an EVREAL folder that lacks {' and '.join(missing)}")
        files = [self.resources.enter_context(SharedFile(folder / name)) for name in names]
        self._tables += map(NpyTable, files)
        return self._tables[-len(names) :]

    def _scan(self, progress: Progress) -> Contents:
        contents = super()._scan(progress)
        contents.damage[:0] = [line for each in self._tables for line in each.damage]
        return contents

    def _stated_size(self) -> Size | None:
        with suppress(OSError, ValueError, LookupError, TypeError, OverflowError):
            height, width = json.loads((self.path / METADATA).read_bytes())["sensor_resolution"][:2]
            return int(width), int(height)
        return None


class NpyTable:
    """Read, and not mapped: a mapping counts as memory, and NumPy maps no file that was cut."""

    rows_together = 1

    def __init__(self, file: SharedFile) -> None:
        self.file = file
        try:
            with checked(SyntaxError, TokenError), file.path.open("rb") as raw:
                old = npy.read_magic(raw) == (1, 0)
                read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
                self.shape, self._by_columns, self.dtype = read_header(raw)
                self._start = raw.tell()
                self._columns = math.prod(self.shape[1:])
                if self.dtype.kind not in "uifb" or min(self.shape[0], self._columns - 1) < 0:
                    raise DamageError
        except DamageError as error:
            raise EvliveError(f"{file.path} is not an array of numbers, or is damaged") from error
        stored = (file.length - self._start) // self.dtype.itemsize
        if self._by_columns:
            self._whole_rows = stored - (self._columns - 1) * self.shape[0]
        else:
            self._whole_rows = stored // self._columns
        self.damage = []
        if len(self) < self.shape[0]:
            cut = ended(file.length, file.length, "it was cut short")
            self.damage.append(f"{file.path.name}: {cut}")

    def __len__(self) -> int:
        return max(min(self.shape[0], self._whole_rows), 0)

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(len(self))
        shape = stop - start, *self.shape[1:]
        with checked():
            if not self._by_columns:
                return self._values(start * self._columns, math.prod(shape)).reshape(shape)
            firsts = range(start, start + self._columns * self.shape[0], self.shape[0])
            columns = [self._values(first, stop - start) for first in firsts]
            return np.concatenate(columns).reshape(shape, order="F")

    def _values(self, first: int, count: int) -> Array:
        size = self.dtype.itemsize
        return np.frombuffer(self.file.read(self._start + first * size, count * size), self.dtype)
