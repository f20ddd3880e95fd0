"""From an array or an encoded picture in a file to the image of a frame."""

import struct
import zlib

import cv2
import numpy as np

from evlive.packets import Array
from evlive.recordings.damage import DamageError, checked


def as_image(pixels: Array, rgb: bool = False) -> Array:
    """Return (H, W) or BGR (H, W, 3) in the stored type, from one, three or four channels."""
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise DamageError(f"an array of the shape {pixels.shape} is no image")
    if pixels.dtype.kind not in "uif":
        raise DamageError("its pixels are not numbers")
    if pixels.dtype == np.int8:
        pixels = pixels.view(np.uint8)  # only a cast gives this type, which wraps
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    return pixels[..., 2::-1] if rgb else pixels[..., :3]


def decoded_image(data: bytes | Array) -> Array:
    """Decode a PNG, a JPEG or the like."""
    with checked(cv2.error):
        _check_png(bytes(data))
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise DamageError("its image does not decode")
    return as_image(image)


def _check_png(data: bytes) -> None:
    """libpng would find the same damage, but print its own lines about it."""
    position = 8 if data.startswith(b"\x89PNG") else None
    while position:
        length, kind = struct.unpack_from(">I4s", data, position)
        end = position + 8 + length
        if zlib.crc32(data[position + 4 : end]) != struct.unpack_from(">I", data, end)[0]:
            raise DamageError("its checksum is wrong")
        position = None if kind == b"IEND" else end + 4
