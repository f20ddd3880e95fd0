"""HDF5 through h5py, with its failures as damage, and its claims checked before memory is spent."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array
from evlive.recordings.compression import MAX_PACKET_BYTES
from evlive.recordings.damage import DamageError, checked

MAX_ROWS_A_BYTE = 4  # no real table is compressed so well
MAX_DEPTH = 3  # of the groups that are searched
HEAP_MARK = b"GCOL\x01"
HEAP_HEAD = struct.Struct("<H6xQ")  # of a value in a heap: its number and its size


def _guarded() -> AbstractContextManager[None]:
    return checked(OSError, RuntimeError, MemoryError)


class Hdf5File:
    def __init__(self, path: Path, reads_heaps: bool = False) -> None:
        self.path = path
        self.length = path.stat().st_size
        self.damage: list[str] = []
        self._resources = ExitStack()
        try:
            with _guarded():
                self._file = self._opened(reads_heaps)
        except DamageError as error:
            self._resources.close()
            raise EvliveError(f"{path} is {self.condition}, and cannot be read") from error
        self._resources.callback(self._file.close)

    def _opened(self, reads_heaps: bool) -> Any:
        try:
            file = h5py.File(self.path, "r", locking=False)  # network drives may have no locks
            if not reads_heaps:
                return file
            file.close()
        except OSError as error:
            if "truncated file" not in str(error):
                raise
            self.damage.append(f"the file was cut short, at byte {self.length}")
        return h5py.File(self._resources.enter_context(_GuardedFile(self.path)), "r")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def condition(self) -> str:
        return f"an HDF5 file that {'was cut short' if self.damage else 'is damaged'}"

    def has(self, name: str) -> bool:
        with _guarded():
            return name in self._file and isinstance(self._file[name], h5py.Dataset)

    def names_in(self, group: str) -> list[str]:
        with _guarded():
            found = self._file.get(group)
            return list(map(str, found)) if isinstance(found, h5py.Group) else []

    def groups(self, under: str = "/", depth: int = MAX_DEPTH) -> Iterator[str]:
        """Yield names that end in a slash. A group of thousands holds frames, not cameras."""
        yield under
        names = self.names_in(under) if depth else []
        for name in names if len(names) < 64 else ():
            with suppress(DamageError):
                if not self.has(under + name):
                    yield from self.groups(f"{under}{name}/", depth - 1)

    def attributes(self, name: str, keys: list[str]) -> list[Array | None]:
        with _guarded():
            found = self._file[name].attrs
            return [np.asarray(found[key], float) if key in found else None for key in keys]

    def dataset(self, name: str) -> "Hdf5Table":
        with _guarded():
            dataset = self._file[name]
            if not isinstance(dataset, h5py.Dataset) or not dataset.shape:
                raise DamageError(f"{name} is not an array")
            settings = dataset.id.get_create_plist()
            filters = [settings.get_filter(each) for each in range(settings.get_nfilters())]
            table = Hdf5Table(dataset, MAX_ROWS_A_BYTE * self.length)
        for code, *_, label in filters:
            if not h5py.h5z.filter_avail(code):
                raise EvliveError(
                    f"{self.path} is compressed with {label.decode('latin-1')[:20] or code}, which "
                    "h5py lacks; rewrite it with gzip, for example with h5repack"
                )
        if len(table) < table.shape[0] and not self.damage:
            raise DamageError(f"{name} claims {table.shape[0]:,} rows")
        return table


class Hdf5Table:
    """A dataset that is read by rows. Raises DamageError."""

    def __init__(self, dataset: Any, max_rows: int) -> None:
        self._dataset = dataset
        self._max_rows = max_rows
        self.shape: tuple[int, ...] = dataset.shape
        self.dtype: np.dtype = dataset.dtype
        self.rows_together: int = dataset.chunks[0] if dataset.chunks else 1

    def __len__(self) -> int:
        return min(self.shape[0], self._max_rows)

    def __getitem__(self, rows: slice) -> Array:
        count = len(range(len(self))[rows])
        if count * math.prod(self.shape[1:]) * self.dtype.itemsize > MAX_PACKET_BYTES:
            raise DamageError(f"it is beyond the limit of {MAX_PACKET_BYTES >> 20} MB")
        with _guarded():
            return self._dataset[rows]


class _GuardedFile(io.FileIO):
    """Stands between HDF5 and the disk, for two things that HDF5 cannot do.

    It refuses a file that was cut, so this one claims to be endless. And it loops for ever on a
    heap of variable-length values in which a size was zeroed, so each is checked as it is read.
    """

    _at_the_end = False

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._at_the_end = whence == io.SEEK_END
        return super().seek(offset, whence)

    def tell(self) -> int:
        return 1 << 50 if self._at_the_end else super().tell()

    def readinto(self, buffer: Any, /) -> int:
        start = super().tell()
        if (count := super().readinto(buffer) or 0) < len(buffer):
            raise DamageError("the file ends before it")
        if bytes(buffer[: len(HEAP_MARK)]) == HEAP_MARK:
            self._check_heap(start)
        return count

    def _check_heap(self, start: int) -> None:
        def head_at(position: int) -> tuple[int, int]:
            self.seek(position)
            return HEAP_HEAD.unpack(self.read(HEAP_HEAD.size))

        end = start + head_at(start)[1]
        position = start + HEAP_HEAD.size
        while position + HEAP_HEAD.size <= end:
            number, size = head_at(position)
            # Number 0 is the free space, whose size counts its head.
            step = HEAP_HEAD.size + size + -size % 8 if number else size
            if not HEAP_HEAD.size <= step <= end - position:
                raise DamageError("its heap is broken")
            position += step
