"""A stream whose records are not stored in order of time, sorted in a temporary file."""

import shutil
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from evlive.errors import EvliveError
from evlive.packets import EVENT, Array, Readings, index_at
from evlive.recordings.cache import Progress, progress_bar
from evlive.recordings.damage import DamageError, skipped
from evlive.recordings.order import in_order, joined
from evlive.recordings.reader import (
    KINDS,
    MAX_TIME_US,
    Content,
    Contents,
    Reader,
    Stream,
    extent,
    records_of,
)
from evlive.recordings.scanning import IndexBuilder
from evlive.recordings.shared_file import SharedFile

RUN_RECORDS = 1 << 21  # are sorted in memory at a time
STRIDE = 256  # of the records whose times stay in memory
STRIDES_IN_A_PACKET = 256


class _Run(NamedTuple):
    offset: int
    length: int  # in records
    times: Array  # of every STRIDE-th


class SortedCopy(Reader):
    """An external merge sort. An entry's `offset` and `detail` bound a range of time."""

    def __init__(self, reader: Reader, stream: Stream, progress: Progress | None) -> None:
        self._noun = KINDS[stream.kind]
        self._dtype: np.dtype = EVENT
        self._runs: list[_Run] = []
        damage = [f"sorted the {self._noun}, which are not stored in order of time"]
        # Once it is open, the copy needs no name, and so nothing is left behind.
        with TemporaryDirectory(prefix="evlive-", ignore_cleanup_errors=True) as folder:
            path = Path(folder) / "sorted"
            needed = int(reader.entries_of(stream)["count"].sum()) * EVENT.itemsize
            if needed > shutil.disk_usage(folder).free:
                raise EvliveError(
                    f"there is no room to sort the {self._noun} of {reader.path} in "
                    f"{path.parent.parent}; set TMPDIR to a larger disk"
                )
            label = f"{reader.path.name}: sorting the {self._noun}"
            with progress_bar(label, progress) as advance, path.open("wb") as file:
                for records in map(in_order, _batches(reader, stream, damage, advance)):
                    times = records["timestamp"][::STRIDE].copy()
                    self._runs.append(_Run(file.tell(), len(records), times))
                    self._dtype = records.dtype
                    file.write(records.view(np.uint8).data)
            self._file = self.resources.enter_context(SharedFile(path))
        self.contents = Contents({stream.id: stream}, self._index(stream), damage)

    def content(self, entry: np.void) -> Content:
        records = self._between(int(entry["offset"]), int(entry["detail"]))
        return records if self._dtype == EVENT else Readings(records)

    def place(self, entry: np.void) -> str:
        return f"{entry['first_us'] / 1e6:.3f} s of the sorted {self._noun}"

    def _index(self, stream: Stream) -> Array:
        times = np.sort(np.concatenate([np.zeros(0, int), *(run.times for run in self._runs)]))
        edges = np.unique(times[:: max(STRIDES_IN_A_PACKET, 4 * len(self._runs))]).tolist()
        index = IndexBuilder()
        for start_us, end_us in pairwise([*edges, MAX_TIME_US + 1]):
            index.add(stream.id, (start_us, 0), extent(self._between(start_us, end_us)), end_us)
        return index.entries()

    def _between(self, start_us: int, end_us: int) -> Array:
        parts, size = [], self._dtype.itemsize
        for run in self._runs:
            first, stop = (STRIDE * run.times.searchsorted([start_us, end_us])).tolist()
            first, stop = max(first - STRIDE, 0), min(stop, run.length)
            data = self._file.read(run.offset + first * size, (stop - first) * size)
            records = np.frombuffer(data, self._dtype)
            parts.append(records[index_at(records, start_us) : index_at(records, end_us)])
        return in_order(joined(parts))


def _batches(
    reader: Reader, stream: Stream, damage: list[str], progress: Progress
) -> Iterator[Array]:
    entries, held, count = reader.entries_of(stream), [], 0
    for number, entry in enumerate(entries, 1):
        progress(number / len(entries))
        try:
            held.append(records_of(reader.content(entry)))
            count += len(held[-1])
        except DamageError as error:
            damage.append(skipped(reader.place(entry), error))
        if count >= RUN_RECORDS or (count and number == len(entries)):
            records = joined(held)
            records["timestamp"] = records["timestamp"].clip(-MAX_TIME_US, MAX_TIME_US)
            yield records
            held, count = [], 0
