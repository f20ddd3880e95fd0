"""PNG files, signed so that a later run can tell them from other people's."""

import json
import struct
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from isal import isal_zlib

from evlive.packets import Array

_MAGIC = b"\x89PNG\r\n\x1a\n"
_HEADER_BYTES = 33  # the magic, and the IHDR chunk that must come first
_GREY, _RGB = 0, 2
_FILTER_UP = 2  # each row is stored as its difference from the one above


def _chunk(kind: bytes, body: bytes) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(body)), kind, body, struct.pack(">I", checksum)])


_SIGNATURE = _chunk(b"tEXt", b"Software\0evlive")
_PROVENANCE = b"evlive\0"  # the keyword of the text chunk that may follow the signature


def png_bytes(image: Array, provenance: dict[str, Any] | None = None, comment: str = "") -> bytes:
    """Of an 8-bit grey or BGR image. ISA-L deflates several times as fast as OpenCV's zlib."""
    height, width = image.shape[:2]
    is_grey = image.size == height * width
    rows = (image if is_grey else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).reshape(height, -1)
    lines = np.empty((height, 1 + rows.shape[1]), np.uint8)
    lines[:, 0] = _FILTER_UP
    lines[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:], casting="no")
    header = struct.pack(">IIBB3x", width, height, 8, _GREY if is_grey else _RGB)
    pixels = _chunk(b"IDAT", isal_zlib.compress(lines.data, 1))
    note = _chunk(b"tEXt", _PROVENANCE + json.dumps(provenance).encode()) if provenance else b""
    note += _chunk(b"tEXt", b"Comment\0" + comment.encode("latin-1")) if comment else b""
    chunks = _chunk(b"IHDR", header), _SIGNATURE, note, pixels, _chunk(b"IEND", b"")
    return b"".join([_MAGIC, *chunks])


def is_own_png(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES + len(_SIGNATURE))[_HEADER_BYTES:] == _SIGNATURE


def png_provenance(path: Path) -> str | None:
    """Return the JSON text that says how one of evlive's pictures was made."""
    if not is_own_png(path):
        return None
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES + len(_SIGNATURE))
        length = int.from_bytes(file.read(4))
        if file.read(4 + len(_PROVENANCE)) != b"tEXt" + _PROVENANCE:
            return None
        return file.read(length - len(_PROVENANCE)).decode("latin-1")
