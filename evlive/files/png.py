"""PNG files, signed so that a later run can tell them from other people's."""

import struct
import zlib
from pathlib import Path

import cv2

from evlive.packets import Array

_HEADER_BYTES = 33  # the magic, and the IHDR chunk that must come first
_TEXT = b"tEXtSoftware\0evlive"
_SIGNATURE = struct.pack(">I", len(_TEXT) - 4) + _TEXT + struct.pack(">I", zlib.crc32(_TEXT))

# Sensor noise leaves no repeats worth a search.
_SETTINGS = [
    *(cv2.IMWRITE_PNG_COMPRESSION, 1),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP),
    *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY),
]


def png_bytes(image: Array) -> bytes:
    """Of a grey or BGR image. cv2.imwrite would hide a full disk behind False."""
    encoded = cv2.imencode(".png", image, _SETTINGS)[1].data
    return b"".join([encoded[:_HEADER_BYTES], _SIGNATURE, encoded[_HEADER_BYTES:]])


def is_own_png(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES + len(_SIGNATURE))[_HEADER_BYTES:] == _SIGNATURE
