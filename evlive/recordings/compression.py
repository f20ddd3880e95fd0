"""Packet compression, with a bound on what a packet may expand to."""

import bz2
import gzip
import zlib
from collections.abc import Callable
from io import BytesIO
from typing import Any

import lz4.frame
import zstandard

from evlive.recordings.damage import DamageError

NAMES = "NONE", "LZ4", "LZ4_HIGH", "ZSTD", "ZSTD_HIGH"  # in the order of their numbers
MAX_PACKET_BYTES = 256 << 20  # 16 million events
_CHUNK = 4 << 20
_MAGIC = {"LZ4": b"\x04\x22\x4d\x18", "ZSTD": b"\x28\xb5\x2f\xfd"}

Buffer = bytes | memoryview
_READERS: dict[str, Callable[[Buffer], Any]] = {
    "BZ2": lambda data: bz2.BZ2File(BytesIO(data)),
    "GZIP": lambda data: gzip.GzipFile(fileobj=BytesIO(data)),
    "ZSTD": lambda data: zstandard.ZstdDecompressor().stream_reader(data),
}


def _family(compression: str) -> str:
    return compression.removesuffix("_HIGH")


def magic(compression: str) -> bytes:
    """The bytes with which every compressed packet starts."""
    return _MAGIC.get(_family(compression), b"")


def compress(data: bytes, compression: str) -> bytes:
    """Checksums are optional in both formats; with them, a flipped bit is found and not shown."""
    if _family(compression) == "LZ4":
        return bytes(lz4.frame.compress(data, content_checksum=True, store_size=False))
    if _family(compression) == "ZSTD":
        return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)
    return data


def decompress(data: Buffer, compression: str, limit: int | None = None) -> Buffer:
    """Expand in chunks, since the size that a packet claims for itself cannot be trusted."""
    chunks: list[Buffer] = []
    limit = limit or MAX_PACKET_BYTES
    if compression == "NONE":
        _append(chunks, data, limit)
        return data
    try:
        if _family(compression) == "LZ4":
            context, rest, ended = lz4.frame.create_decompression_context(), memoryview(data), False
            step = min(_CHUNK, 4 * len(data) + 4096)
            while not ended:
                chunk, used, ended = lz4.frame.decompress_chunk(context, rest, max_length=step)
                if not (chunk or used or ended):
                    raise DamageError("it ends too early")
                rest, step = rest[used:], _CHUNK
                _append(chunks, chunk, limit)
        else:
            reader = _READERS[_family(compression)](data)
            while chunk := reader.read(_CHUNK):
                _append(chunks, chunk, limit)
    except (RuntimeError, OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise DamageError("it does not decompress") from error
    return b"".join(chunks)


def _append(chunks: list[Buffer], chunk: Buffer, limit: int) -> None:
    chunks.append(chunk)
    if sum(map(len, chunks)) > limit:
        raise DamageError(f"it expands beyond the limit of {limit >> 20} MB")
