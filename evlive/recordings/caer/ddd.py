"""DDD17 and DDD20: an HDF5 table with a row for each packet."""

from collections.abc import Iterator
from pathlib import Path

import h5py

from evlive.recordings.cache import Progress, cached_contents
from evlive.recordings.caer.packets import CaerPacket, read_head
from evlive.recordings.caer.reader import CaerReader
from evlive.recordings.damage import DamageError
from evlive.recordings.hdf5 import Hdf5File
from evlive.recordings.reader import Contents
from evlive.recordings.scanning import Span

TABLE = "dvs/data"  # its columns: the host's time, the packet's head, its body
BATCH_ROWS = 32
MAX_GAP_ROWS = 1 << 13  # after so many without a packet, the table has ended


class DddFile(CaerReader):
    format = "HDF5 of DDD17 or DDD20"

    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        self.path = path
        self.files = [path]
        self._file = self.resources.enter_context(Hdf5File(path, reads_heaps=True))
        self._table = self._file.dataset(TABLE)
        self._last_row = 0  # in which a packet was found
        self.contents = cached_contents(self.files, self._scan, progress)

    @staticmethod
    def recognises(file: Hdf5File) -> bool:
        return file.has(TABLE) and h5py.check_vlen_dtype(file.dataset(TABLE).dtype) is not None

    def _camera(self, source: int) -> str:
        return "dvs"

    def _place(self, offset: int) -> str:
        return f"row {offset} of {TABLE}"

    def _packets(self, span: Span) -> Iterator[tuple[Span, CaerPacket]]:
        start, count = span
        rows = self._table[start : start + count]
        if rows.ndim != 2 or rows.shape[1] != 3:
            raise DamageError("it does not have three columns")
        for row, (_, head, body) in enumerate(rows, start):
            if len(head):  # the recorder makes room ahead, and leaves it empty
                packet = CaerPacket(read_head(bytes(head)), memoryview(bytes(body)))
                if len(packet.body) < packet.head.number * packet.head.event_bytes:
                    raise DamageError("it was cut short")
                self._last_row = row
                yield (row, 1), packet

    def _scan(self, progress: Progress) -> Contents:
        def batches() -> Iterator[Span]:
            for start in range(0, len(self._table), BATCH_ROWS):
                if start > self._last_row + MAX_GAP_ROWS:
                    return
                progress(start / len(self._table))
                yield start, BATCH_ROWS

        return self._listed(batches(), list(self._file.damage))
