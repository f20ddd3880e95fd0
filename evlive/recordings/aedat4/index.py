"""The table of a file's packets: the stored one where it holds up, else one made by scanning."""

import re
import struct
from contextlib import suppress
from typing import Any, cast

import numpy as np

from evlive.packets import Array, Frame
from evlive.recordings.aedat4 import packets
from evlive.recordings.aedat4.header import Header
from evlive.recordings.aedat4.tables import Root
from evlive.recordings.cache import Progress
from evlive.recordings.compression import MAX_PACKET_BYTES, decompress, magic
from evlive.recordings.damage import DamageError, checked, ended, skipped
from evlive.recordings.reader import ENTRY, KINDS, Content, Contents, extent
from evlive.recordings.shared_file import SharedFile

PACKET_HEADER = struct.Struct("<ii")  # stream, size
IDENTIFIER = "FTAB"
# One row for each packet, with its fields in the order of the stored table's slots. `offset` is
# that of the packet's body.
STORED_ENTRY = np.dtype(
    [
        ("offset", "<i8"),
        ("packet", [("stream", "<i4"), ("size", "<i4")]),
        ("count", "<i8"),
        ("first_us", "<i8"),
        ("last_us", "<i8"),
    ]
)
ROW = struct.Struct("<qiiqqq")  # the same, for building a table row by row
SPOT_CHECKS = 5  # packets of each stream that must agree with a stored index


class Indexer:
    """`start` is where the first packet is."""

    def __init__(self, file: SharedFile, header: Header, start: int) -> None:
        self._read = file.read
        self._find = file.find
        self._length = file.length
        self._header = header
        self._start = start
        self._damage: list[str] = []

    def _contents(self, table: Array) -> Contents:
        entries = np.zeros(len(table), ENTRY)
        for name in "offset", "count", "first_us", "last_us":
            entries[name] = table[name]
        for name in "stream", "size":
            entries[name] = table["packet"][name]
        return Contents(
            self._header.streams, entries, self._damage, compression=self._header.compression
        )

    def _content(self, offset: int, stream: int, size: int) -> Content | None:
        buffer, kind = (
            decompress(self._read(offset, size), self._header.compression),
            self._header.streams[stream].kind,
        )
        return packets.decode(buffer, kind) if kind in KINDS else None

    def _table_at(self, position: int) -> Array:
        if position < self._start or not 0 < self._length - position <= MAX_PACKET_BYTES:
            raise DamageError("there is no index")
        data = self._read(position, self._length - position)
        # jAER leaves its index uncompressed, and points it at the packets' headers.
        packed = data.startswith(magic(self._header.compression))
        with checked():
            buffer = decompress(data, self._header.compression) if packed else data
            table = Root(buffer, IDENTIFIER).records(STORED_ENTRY)
        if len(table) and table["offset"][0] == self._start:
            table["offset"] += PACKET_HEADER.size
        return table

    def stored(self) -> Contents:
        """Raises DamageError."""
        entries = self._table_at(self._header.index_position)
        streams, sizes = entries["packet"]["stream"], entries["packet"]["size"]
        starts = np.append(entries["offset"] - PACKET_HEADER.size, self._header.index_position)
        ends = np.append(self._start, entries["offset"] + sizes)
        tiled = (starts == ends).all() and ((sizes > 0) & (sizes <= MAX_PACKET_BYTES)).all()
        if not (tiled and np.isin(streams, list(self._header.streams)).all()):
            raise DamageError("the index does not match the packets")
        for stream in self._header.streams:
            own = entries[streams == stream]
            filled = own[own["count"] != 0]
            if (
                (filled["count"] < 0).any()
                or (np.diff(filled["first_us"]) < 0).any()
                or (filled["last_us"] < filled["first_us"]).any()
            ):
                # A reset of the clock looks the same, and a scan tells them apart.
                raise DamageError("the index is out of order")
            for row in np.unique(
                np.linspace(0, len(own) - 1, min(SPOT_CHECKS, len(own))).astype(int)
            ):
                self._spot_check(own[row])
        return self._contents(entries)

    def _spot_check(self, entry: np.void) -> None:
        offset, (stream, size), *claimed = cast(Any, entry.item())
        content = self._content(offset, stream, size)
        # Of a frame, some writers list the end of the exposure as the last time.
        compared = 2 if isinstance(content, Frame) else 3
        if content is not None and tuple(claimed[:compared]) != extent(content)[:compared]:
            raise DamageError("the index has other times than the packets")

    def scanned(self, progress: Progress) -> Contents:
        rows, position = bytearray(), self._start
        while position < self._length and position != self._header.index_position:
            progress(position / self._length)
            try:
                stream, size = self._packet_at(position)
                content = self._content(position + PACKET_HEADER.size, stream, size)
            except DamageError as error:
                following = self._next_packet(position + 1)
                if following is None:
                    self._describe_end(position, str(error))
                    break
                self._damage.append(skipped(f"byte {position}", error))
                position = following
                continue
            position += PACKET_HEADER.size
            rows += ROW.pack(
                position, stream, size, *((0, 0, 0) if content is None else extent(content))
            )
            position += size
        else:
            if self._header.index_position > self._length:
                self._describe_end(position, "it is missing")
        return self._contents(np.frombuffer(rows, STORED_ENTRY))

    def _describe_end(self, position: int, why: str) -> None:
        try:
            self._table_at(position)  # only the header's pointer to it was wrong
        except DamageError:
            self._damage.append(ended(position, self._length, why))

    def _packet_at(self, position: int) -> tuple[int, int]:
        head = self._read(position, PACKET_HEADER.size)
        if len(head) < PACKET_HEADER.size:
            raise DamageError("it was cut short")
        stream, size = PACKET_HEADER.unpack(head)
        if stream not in self._header.streams or size <= 0:
            raise DamageError("its header is broken" if any(head) else "it is all zeros")
        if size > MAX_PACKET_BYTES:
            raise DamageError(
                f"it claims {size >> 20} MB, beyond the limit of {MAX_PACKET_BYTES >> 20} MB"
            )
        if position + PACKET_HEADER.size + size > self._length:
            raise DamageError("it was cut short")
        return stream, size

    def _next_packet(self, position: int) -> int | None:
        """Search for the mark that every packet has near its start."""
        mark, lead = magic(self._header.compression), PACKET_HEADER.size
        if not mark:
            mark, lead = "|".join(KINDS).encode(), lead + 8
        pattern = re.compile(re.escape(mark) if lead == PACKET_HEADER.size else mark)
        for found in self._find(pattern, position + lead):
            if found == self._header.index_position:
                return found
            with suppress(DamageError):
                self._packet_at(found - lead)
                return found - lead
        return None
