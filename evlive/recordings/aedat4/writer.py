"""Writes AEDAT 4 so that the file opens whenever the writing stops."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from evlive.packets import Size
from evlive.recordings.aedat4 import index, packets
from evlive.recordings.aedat4.header import Header, pack_header
from evlive.recordings.aedat4.tables import pack_records
from evlive.recordings.compression import compress
from evlive.recordings.reader import KINDS, Content, Stream, extent, kind_of

EVENTS_PER_PACKET = 1 << 18


def camera_streams(camera: str, size: Size) -> list[Stream]:
    """The streams of one DAVIS, under the names that DV gives them."""
    return [
        Stream(number, kind, name, camera, None if kind in packets.RECORDS else size)
        for number, (kind, name) in enumerate(KINDS.items())
    ]


class AedatWriter:
    """Each packet goes straight to the system. The header points at no index until there is one.

    It replaces no file: for a user's, write to the `partial` of an `evlive.files.OutputFile`.
    """

    def __init__(self, path: Path, streams: Iterable[Stream], compression: str = "LZ4") -> None:
        self.path = path
        self.bytes_written = 0
        self._header = Header(compression, {stream.id: stream for stream in streams})
        self._first_of_kind = {
            stream.kind: stream.id for stream in reversed(self._header.streams.values())
        }
        self._entries = bytearray()
        self._file = path.open("xb", buffering=0)
        self._append(pack_header(self._header))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(
        self, content: Content, stream: int | None = None, source: int = packets.SENSOR
    ) -> None:
        """Without a `stream`, the content goes to the first one of its kind."""
        stream = self._first_of_kind[kind_of(content)] if stream is None else stream
        parts: list[Content] = [content]
        if isinstance(content, np.ndarray):
            parts = [
                content[at : at + EVENTS_PER_PACKET]
                for at in range(0, len(content), EVENTS_PER_PACKET)
            ]
        for part in parts:
            self.write_body(
                stream,
                compress(packets.encode(part, source), self._header.compression),
                extent(part),
            )

    def write_body(self, stream: int, body: bytes, extent: tuple[int, int, int]) -> None:
        """Append a packet that is already encoded and compressed."""
        self._append(index.PACKET_HEADER.pack(stream, len(body)) + body)
        self._entries += index.ROW.pack(self.bytes_written - len(body), stream, len(body), *extent)

    @contextmanager
    def moving_to(self, path: Path) -> Iterator[None]:
        """The file is closed while it is renamed, as Windows demands, and then grows on."""
        self._file.close()
        yield
        self.path = path
        self._file = path.open("r+b", buffering=0)
        self._file.seek(self.bytes_written)

    def sync(self) -> None:
        """Wait until the disk has it all, so that a power cut cannot take it."""
        os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file:
            position = self.bytes_written
            table = pack_records(index.IDENTIFIER, np.frombuffer(self._entries, index.STORED_ENTRY))
            self._append(compress(table, self._header.compression))
            self.sync()
            self._file.seek(0)
            self._file.write(pack_header(replace(self._header, index_position=position)))

    def _append(self, data: bytes) -> None:
        try:
            rest = memoryview(data)
            while rest:
                rest = rest[self._file.write(rest) :]
        except BaseException as error:
            # Half a packet would spoil the end of the file for other readers.
            with suppress(OSError):
                self._file.truncate(self.bytes_written)
                self._file.seek(self.bytes_written)
            if not isinstance(error, OSError):
                raise
            self._file.close()
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        self.bytes_written += len(data)
