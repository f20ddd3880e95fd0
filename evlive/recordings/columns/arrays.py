"""Series whose numbers lie in arrays that are read by rows, as HDF5 and NumPy files have them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from evlive.packets import Array
from evlive.recordings.cache import Progress
from evlive.recordings.columns.reader import Series, SeriesIndex
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.reader import FRAMES
from evlive.recordings.stored_images import as_image

BLOCK_ROWS = 1 << 16
MAX_BLOCK_ROWS = 1 << 21
MAX_SLAB_BYTES = 128 << 20
MAX_FAILURES = 1000  # blocks in a row, after which the rest of a table is given up


class Table(Protocol):
    shape: tuple[int, ...]
    dtype: np.dtype
    rows_together: int  # reading one of them costs as much as reading all

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice) -> Array:
        """Raises DamageError."""


def _numbers(table: Table, columns: int, name: str) -> Table:
    if table.dtype.kind not in "uifb" or math.prod(table.shape[1:]) != columns:
        raise DamageError(f"{name} is not a table of numbers with {columns} in a row")
    return table


@dataclass
class ArrayRecords(Series):
    """The columns of `tables`, side by side. `order` picks the time and the values from them."""

    kind: str
    name: str
    camera: str
    tables: Sequence[Table]
    widths: Sequence[int]
    order: Sequence[int]

    def __post_init__(self) -> None:
        for table, width in zip(self.tables, self.widths, strict=True):
            _numbers(table, width, self.name)

    def scan(self, progress: Progress) -> SeriesIndex:
        index, lengths = SeriesIndex(), [len(each) for each in self.tables]
        if min(lengths) < max(lengths):
            index.damage.append(
                f"the columns of {self.name} differ in length; "
                f"left out the last {max(lengths) - min(lengths):,} rows"
            )
        together = max(each.rows_together for each in self.tables)
        step = min(together * math.ceil(BLOCK_ROWS / together), MAX_BLOCK_ROWS)
        failures = 0
        for start in range(0, min(lengths), step):
            progress(start / min(lengths))
            count = min(step, min(lengths) - start)
            try:
                ends = self._time_at(start), self._time_at(start + count - 1)
            except DamageError as error:
                if not failures:
                    index.damage.append(skipped(f"row {start} of {self.name}", error))
                if (failures := failures + 1) > MAX_FAILURES:
                    break
                continue
            failures = 0
            index.rows.append((start, count, 0, count, *ends))
        return index

    def _time_at(self, row: int) -> float:
        """The time is in the first table."""
        return float(self.tables[0][row : row + 1].ravel()[self.order[0]])

    def read(self, entry: np.void) -> Sequence[Array]:
        start, count = int(entry["offset"]), int(entry["size"])
        blocks = (table[start : start + count].reshape(count, -1) for table in self.tables)
        columns = [column for block in blocks for column in block.T]
        return [columns[each] for each in self.order]


class ArrayFrames(Series):
    """A stack of images, and a time for each."""

    kind = FRAMES

    def __init__(self, name: str, camera: str, images: Table, times: Table) -> None:
        self.name = name
        self.camera = camera
        self._images = images
        self._times = _numbers(times, 1, f"the list of times of {name}")
        image_bytes = max(math.prod(images.shape[1:]) * images.dtype.itemsize, 1)
        self._together = max(min(images.rows_together, MAX_SLAB_BYTES // image_bytes), 1)
        self._slab = lru_cache(maxsize=1)(lambda start: images[start : start + self._together])

    def scan(self, progress: Progress) -> SeriesIndex:
        images, times = len(self._images), len(self._times)
        stamps = self._times[: min(images, times)].ravel().tolist()
        index = SeriesIndex([(row, 1, 0, 1, time, time) for row, time in enumerate(stamps)])
        if images != times:
            index.damage.append(f"{self.name} has {images:,} images for {times:,} times")
        return index

    def read(self, entry: np.void) -> Sequence[Array]:
        within = int(entry["offset"]) % self._together
        return [as_image(self._slab(int(entry["offset"]) - within)[within].copy())]
