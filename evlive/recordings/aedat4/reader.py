"""An open AEDAT 4 file: its streams, and any of its packets."""

from pathlib import Path
from threading import Lock
from typing import Self

import numpy as np

from evlive.errors import EvliveError
from evlive.packets import CLOCK_RESET_US, Array
from evlive.recordings.aedat4 import packets
from evlive.recordings.aedat4.compression import decompress
from evlive.recordings.aedat4.header import Stream, read_header
from evlive.recordings.aedat4.index import Indexer

MAX_LONE_JUMP_US = 3600 * 1_000_000
SMALL_EVENTS = 20_000  # in a packet; decoding fewer costs less than handling it
MAX_SMALL_BYTES = 1 << 19


class AedatFile:
    """Safe to share between threads. Memory is one row of the index for each packet."""

    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise EvliveError(f"{path} is a folder; name an .aedat4 file")
        if not path.exists():
            raise EvliveError(f"{path} does not exist; check the name")
        if not path.is_file():
            raise EvliveError(f"{path} is a pipe or a device; save the recording to a file first")
        self.path, self._file, self._lock = path, path.open("rb"), Lock()
        try:
            self.header = read_header(self._file, path)
            indexer = Indexer(self._file, self.header)
            self.entries, self.damage = indexer.entries(), indexer.damage
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def entries_of(self, stream: Stream) -> tuple[Array, list[str]]:
        """Return a stream's packets, and a line for each that is left out for a damaged time."""
        own = self.entries[
            (self.entries["packet"]["stream"] == stream.id) & (self.entries["count"] > 0)
        ]
        wild = _wild(own["first_us"])
        lines = [
            f"skipped a damaged packet at byte {offset}: its time fits no other"
            for offset in own["offset"][wild]
        ]
        return own[~wild], lines

    def body(self, entry: np.void) -> bytes:
        """Return a packet as it is stored."""
        return self._read(int(entry["offset"]), int(entry["packet"]["size"]))

    def content(self, entry: np.void) -> packets.Content:
        """Raises DamageError."""
        kind = self.header.streams[int(entry["packet"]["stream"])].kind
        return packets.decode(decompress(self.body(entry), self.header.compression), kind)

    def small_events(self, entries: Array) -> Array:
        """Join small event packets. Raises DamageError, also if one is not small."""
        places = zip(entries["offset"].tolist(), entries["packet"]["size"].tolist(), strict=True)
        return packets.decode_events(
            decompress(self._read(*place), self.header.compression, MAX_SMALL_BYTES)
            for place in places
        )

    def _read(self, offset: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)


def _wild(times: Array) -> Array:
    """Mark lone times far out of line.

    After a reset of the clock, the next time follows the new line.
    """
    wild = np.zeros(len(times), bool)
    if len(times) > 2:
        before, own, after = times[:-2], times[1:-1], times[2:]
        wild[1:-1] = (before <= after) & (
            (own < before - CLOCK_RESET_US) | (own > after + CLOCK_RESET_US)
        )
        wild[0] = abs(times[1] - times[0]) > MAX_LONE_JUMP_US and not wild[1]
        wild[-1] = abs(times[-1] - times[-2]) > MAX_LONE_JUMP_US and not wild[-2]
    return wild
