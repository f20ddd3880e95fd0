"""MCAP files, with or without chunks and a summary."""

import re
import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

from mcap import records as mcap_records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from rosbags.typesys.msg import normalize_msgtype

from evlive.recordings.compression import decompress
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.ros.container import Channel, Message, RecordFile

MAGIC = b"\x89MCAP0\r\n"
HEAD = struct.Struct("<BQ")  # opcode, length
MESSAGE = struct.Struct("<H4xQ8x")  # channel, time of receipt
PLAIN_CHUNK_HEAD = struct.Struct("<28xI8x")  # the length of its compression's name, which is 0
FIRST_PRIVATE_OPCODE = 0x80
COMPRESSIONS = {"": "NONE", "lz4": "LZ4", "zstd": "ZSTD"}


class McapFile(RecordFile):
    format = "ROS bag in MCAP"
    start = len(MAGIC)
    record_mark = re.compile(rb"(?=[\x03-\x07]...[\0-\x0f]\0{4})", re.DOTALL)

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schemas: dict[int, mcap_records.Schema] = {}

    def _end_of(self, position: int) -> int:
        data = self._file.read(position, HEAD.size + PLAIN_CHUNK_HEAD.size)
        if data == MAGIC:
            return position + len(MAGIC)
        if len(data) < HEAD.size:
            raise DamageError("it was cut short")
        opcode, length = HEAD.unpack_from(data)
        if not length or not (0 < opcode <= Opcode.DATA_END or opcode >= FIRST_PRIVATE_OPCODE):
            raise DamageError("its header is broken" if any(data) else "it is all zeros")
        end = position + HEAD.size + length
        if opcode == Opcode.CHUNK and end > self._file.length:
            with checked():
                if PLAIN_CHUNK_HEAD.unpack_from(data, HEAD.size) == (0,):
                    return position + len(data)
        return end

    def _is_chunk(self, position: int) -> bool:
        return self._file.read(position, 1) == bytes([Opcode.CHUNK])

    def _was_cut(self) -> bool:
        return self._file.read(self._file.length - len(MAGIC), len(MAGIC)) != MAGIC

    def _messages_in(self, records: memoryview, in_chunk: bool = False) -> Iterator[Message]:
        position = 0
        with checked(McapError):
            while len(records) - position > len(MAGIC):
                opcode, length = HEAD.unpack_from(records, position)
                start = position + HEAD.size
                position = start + length
                data = records[start:position]
                if position > len(records):
                    if opcode != Opcode.CHUNK:
                        raise DamageError("a record overruns its chunk")
                    position = start + PLAIN_CHUNK_HEAD.size
                elif opcode == Opcode.MESSAGE:
                    channel, received_ns = MESSAGE.unpack_from(data)
                    yield Message(channel, received_ns, data[MESSAGE.size :])
                elif opcode == Opcode.SCHEMA:
                    schema = mcap_records.Schema.read(ReadDataStream(BytesIO(data)))
                    self._schemas.setdefault(schema.id, schema)
                elif opcode == Opcode.CHANNEL:
                    self._note_channel(mcap_records.Channel.read(ReadDataStream(BytesIO(data))))
                elif opcode == Opcode.CHUNK and not in_chunk:
                    chunk = mcap_records.Chunk.read(ReadDataStream(BytesIO(data)))
                    yield from self._messages_in(self._unpacked(chunk), True)

    def _unpacked(self, chunk: mcap_records.Chunk) -> memoryview:
        self.compressions.add(COMPRESSIONS[chunk.compression])
        data = decompress(chunk.data, COMPRESSIONS[chunk.compression])
        if len(data) != chunk.uncompressed_size:
            raise DamageError("it does not decompress")
        if chunk.uncompressed_crc and zlib.crc32(data) != chunk.uncompressed_crc:
            raise DamageError("its checksum is wrong")
        return memoryview(data)

    def _note_channel(self, channel: mcap_records.Channel) -> None:
        if schema := self._schemas.get(channel.schema_id):
            text = schema.data.decode(errors="replace") if schema.encoding.endswith("msg") else ""
            name = normalize_msgtype(schema.name) if "/" in schema.name else schema.name
            found = Channel(channel.topic, name, channel.message_encoding, text)
            self.channels.setdefault(channel.id, found)
