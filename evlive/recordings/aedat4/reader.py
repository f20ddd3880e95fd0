"""An open AEDAT 4 file: its streams, and any of its packets."""

from pathlib import Path

import numpy as np

from evlive.packets import Array
from evlive.recordings.aedat4 import packets
from evlive.recordings.aedat4.header import JAER, read_header
from evlive.recordings.aedat4.index import Indexer
from evlive.recordings.cache import Progress, cached_contents
from evlive.recordings.compression import decompress
from evlive.recordings.damage import DamageError
from evlive.recordings.reader import Content, Reader, Stream, records_of, upside_down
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
        self._file = self.resources.enter_context(SharedFile(path))
        indexer = Indexer(self._file, self.header, start)
        try:
            self.contents = indexer.stored()
        except DamageError:
            self.contents = cached_contents(self.files, indexer.scanned, progress)
        self.entries = self.contents.entries

    def body(self, entry: np.void) -> bytes:
        """Return a packet as it is stored."""
        return self._file.read(int(entry["offset"]), int(entry["size"]))

    def content(self, entry: np.void) -> Content:
        stream = self.header.streams[int(entry["stream"])]
        buffer = decompress(self.body(entry), self.header.compression)
        return _upright(packets.decode(buffer, stream.kind), stream)

    def joined_events(self, entries: Array) -> Array:
        places = zip(entries["offset"].tolist(), entries["size"].tolist(), strict=True)
        events = packets.decode_events(
            decompress(self._file.read(*place), self.header.compression, MAX_SMALL_BYTES)
            for place in places
        )
        return records_of(_upright(events, self.header.streams[int(entries["stream"][0])]))


def _upright(content: Content, stream: Stream) -> Content:
    return (
        upside_down(content, stream.size[1]) if stream.size and stream.writer == JAER else content
    )
