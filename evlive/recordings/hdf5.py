"""HDF5 through h5py, with its failures as damage, and its claims checked before memory is spent."""

import io
import math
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


def _guarded() -> AbstractContextManager[None]:
    return checked(OSError, RuntimeError, MemoryError)


class Hdf5File:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.length = path.stat().st_size
        self.damage: list[str] = []
        self._resources = ExitStack()
        try:
            with _guarded():
                try:
                    # Without a lock, a file opens on any network drive.
                    self._file = h5py.File(path, "r", locking=False)
                except OSError as error:
                    if "truncated file" not in str(error):
                        raise
                    self.damage.append(f"the file was cut short, at byte {self.length}")
                    self._file = h5py.File(self._resources.enter_context(_CutFile(path)), "r")
        except DamageError as error:
            self._resources.close()
            raise EvliveError(f"{path} is {self.harm}, and cannot be read") from error
        self._resources.callback(self._file.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def harm(self) -> str:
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
            table = Hdf5Table(dataset)
        for code, *_, label in filters:
            if not h5py.h5z.filter_avail(code):
                raise EvliveError(
                    f"{self.path} is compressed with {label.decode('latin-1')[:20] or code}, which "
                    "h5py lacks; rewrite it with gzip, for example with h5repack"
                )
        if len(table) > MAX_ROWS_A_BYTE * self.length and not self.damage:
            raise DamageError(f"{name} claims {len(table):,} rows")
        return table


class Hdf5Table:
    """A dataset that is read by rows. Raises DamageError."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.shape: tuple[int, ...] = dataset.shape
        self.dtype: np.dtype = dataset.dtype
        self.rows_together: int = dataset.chunks[0] if dataset.chunks else 1

    def __len__(self) -> int:
        return min(self.shape[0], 1 << 40)

    def __getitem__(self, rows: slice) -> Array:
        count = len(range(len(self))[rows])
        if count * math.prod(self.shape[1:]) * self.dtype.itemsize > MAX_PACKET_BYTES:
            raise DamageError(f"it is beyond the limit of {MAX_PACKET_BYTES >> 20} MB")
        with _guarded():
            return self._dataset[rows]


class _CutFile(io.FileIO):
    """HDF5 refuses a file that is shorter than it should be, so this one claims to be endless."""

    _at_the_end = False

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._at_the_end = whence == io.SEEK_END
        return super().seek(offset, whence)

    def tell(self) -> int:
        return 1 << 50 if self._at_the_end else super().tell()

    def readinto(self, buffer: Any, /) -> int:
        if (count := super().readinto(buffer) or 0) < len(buffer):
            raise DamageError("the file ends before it")
        return count
