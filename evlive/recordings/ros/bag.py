"""ROS 1 bag files, indexed or not."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO

from rosbags.rosbag1.reader import Header, ReaderError, RecordType
from rosbags.typesys.msg import normalize_msgtype

from evlive.recordings.compression import decompress
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.ros.container import Channel, Message, RecordFile

LENGTH = struct.Struct("<I")
MAX_HEAD_BYTES = 1 << 12
MAX_BEFORE_MARK = 48  # the fields of a record's head come in any order
COMPRESSIONS = {"none": "NONE", "bz2": "BZ2", "lz4": "LZ4"}


class BagFile(RecordFile):
    format = "ROS 1 bag"
    start = len(b"#ROSBAG V2.0\n")
    record_mark = re.compile(rb"\x04\0\0\0op=[\x02\x04-\x07]")

    def _candidates(self, position: int) -> Iterator[int]:
        for mark in super()._candidates(position):
            yield from range(mark - LENGTH.size, mark - MAX_BEFORE_MARK, -1)

    def _head_at(self, position: int) -> tuple[Header, int, int]:
        data = self._file.read(position, MAX_HEAD_BYTES)
        if len(data) < MAX_HEAD_BYTES and int.from_bytes(data[:4], "little") + 8 > len(data):
            raise DamageError("it was cut short")
        return _head(memoryview(data), 0)

    def _end_of(self, position: int) -> int:
        head, start, end = self._head_at(position)
        cut_chunk = head.get("compression") == b"none" and position + end > self._file.length
        return position + (start if cut_chunk else end)

    def _is_chunk(self, position: int) -> bool:
        return "compression" in self._head_at(position)[0]

    def _was_cut(self) -> bool:
        with suppress(DamageError, ReaderError):
            return self._head_at(self.start)[0].get_uint64("index_pos") > self._file.length
        return False

    def _messages_in(self, records: memoryview, in_chunk: bool = False) -> Iterator[Message]:
        position = 0
        while position < len(records):
            head, start, position = _head(records, position)
            data = records[start:position]
            with checked(ReaderError):
                kind = head.get_uint8("op")
                if position > len(records):
                    if kind != RecordType.CHUNK:
                        raise DamageError("a record overruns its chunk")
                    position = start
                elif kind == RecordType.MSGDATA:
                    yield Message(head.get_uint32("conn"), head.get_time("time"), data)
                elif kind == RecordType.CONNECTION:
                    self._note_connection(head, data)
                elif kind == RecordType.CHUNK and data and not in_chunk:
                    compression = COMPRESSIONS[head.get_string("compression")]
                    self.compressions.add(compression)
                    yield from self._messages_in(memoryview(decompress(data, compression)), True)

    def _note_connection(self, head: Header, data: memoryview) -> None:
        if head.get_uint32("conn") not in self.channels:
            fields = Header.read(BytesIO(LENGTH.pack(len(data)) + data))
            self.channels[head.get_uint32("conn")] = Channel(
                head.get_string("topic"),
                normalize_msgtype(fields.get_string("type")),
                "ros1",
                fields.get("message_definition", b"").decode(errors="replace"),
            )


def _head(records: memoryview, position: int) -> tuple[Header, int, int]:
    """Return a record's fields, and where its data starts and ends."""
    with checked(ReaderError):
        (length,) = LENGTH.unpack_from(records, position)
        end = position + LENGTH.size + length
        (size,) = LENGTH.unpack_from(records, end)
        head = Header.read(BytesIO(records[position:end]))
        RecordType(head.get_uint8("op"))
    return head, end + LENGTH.size, end + LENGTH.size + size
