"""An open AEDAT 4 file: its streams, and any of its packets."""

from pathlib import Path

import numpy as np

from evlive.packets import Array
from evlive.recordings.aedat4 import packets
from evlive.recordings.aedat4.header import read_header
from evlive.recordings.aedat4.index import Indexer
from evlive.recordings.compression import decompress
from evlive.recordings.damage import DamageError
from evlive.recordings.first_pass import Progress, remembered_contents
from evlive.recordings.reader import Content, Reader
from evlive.recordings.shared_file import SharedFile

MAX_SMALL_BYTES = 1 << 19


class AedatFile(Reader):
    format = "AEDAT 4"

    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        self.path = path
        self.files = [path]
        with path.open("rb") as file:
            self.header = read_header(file, path)
            start = file.tell()
        self._file = SharedFile(path)
        indexer = Indexer(self._file, self.header, start)
        try:
            try:
                self.contents = indexer.stored()
            except DamageError:
                self.contents = remembered_contents(self.files, indexer.scanned, progress)
        except BaseException:
            self.close()
            raise
        self.entries = self.contents.entries

    def close(self) -> None:
        self._file.close()

    def body(self, entry: np.void) -> bytes:
        """Return a packet as it is stored."""
        return self._file.read(int(entry["offset"]), int(entry["size"]))

    def content(self, entry: np.void) -> Content:
        kind = self.header.streams[int(entry["stream"])].kind
        return packets.decode(decompress(self.body(entry), self.header.compression), kind)

    def joined_events(self, entries: Array) -> Array:
        places = zip(entries["offset"].tolist(), entries["size"].tolist(), strict=True)
        return packets.decode_events(
            decompress(self._file.read(*place), self.header.compression, MAX_SMALL_BYTES)
            for place in places
        )
