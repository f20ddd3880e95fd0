"""The contents of packets: events, frames, IMU samples and triggers."""

from collections.abc import Iterable

import flatbuffers
import numpy as np

from evlive.packets import EVENT, EVENT_BLOCK, IMU, TRIGGER, Array, Frame, Readings
from evlive.recordings.aedat4.tables import Root, pack_records, pack_vector
from evlive.recordings.compression import Buffer
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.reader import (
    EVENTS,
    FRAMES,
    IMUS,
    MAX_EXPOSURE_US,
    MAX_TIME_US,
    TRIGGERS,
    Content,
    kind_of,
)

RECORDS = {IMUS: IMU, TRIGGERS: TRIGGER}
SENSOR, RECONSTRUCTION = 1, 5  # where a frame comes from

# The slots of a frame's table. Old files have mid-exposure in the first and no _EXPOSURE.
_TIMESTAMP, _EXPOSURE_START, _EXPOSURE_END, _FORMAT = 0, 3, 4, 5
_WIDTH, _HEIGHT, _X, _Y, _PIXELS, _EXPOSURE, _SOURCE = range(6, 13)
# The format is OpenCV's type: depth + 8 (channels - 1).
_DEPTHS: dict[int, np.dtype] = {
    0: np.dtype("u1"),
    2: np.dtype("<u2"),
}


def decode(buffer: Buffer, kind: str) -> Content:
    """Events are not yet checked against the sensor, and a frame may have 16 bits."""
    with checked():
        root = Root(buffer, kind)
        if kind == FRAMES:
            return _decode_frame(root)
        return root.vector(0, EVENT) if kind == EVENTS else Readings(root.records(RECORDS[kind]))


def decode_events(buffers: Iterable[Buffer]) -> Array:
    """Join many packets' events, of which not even the times are checked."""
    with checked():
        blocks = [Root(buffer, EVENTS).vector(0, EVENT_BLOCK) for buffer in buffers]
    return np.frombuffer(b"".join(blocks), EVENT)  # type: ignore[arg-type]


def encode(content: Content, source: int = SENSOR) -> bytes:
    if isinstance(content, Frame):
        return _encode_frame(content, source)
    if isinstance(content, Readings):
        return pack_records(kind_of(content), content.records)
    return pack_vector(EVENTS, len(content), content.view(EVENT_BLOCK).tobytes())


def _decode_frame(root: Root) -> Frame:
    width, height, x, y = (root.number(slot, "h") for slot in (_WIDTH, _HEIGHT, _X, _Y))
    more_channels, depth = divmod(root.number(_FORMAT, "b"), 8)
    if depth not in _DEPTHS or more_channels not in (0, 2, 3):
        raise DamageError("its pixels are not 8- or 16-bit grey or colour")
    pixels = root.vector(_PIXELS, np.dtype("u1"))
    if (
        min(width, height) < 1
        or len(pixels) != width * height * (more_channels + 1) * _DEPTHS[depth].itemsize
    ):
        raise DamageError(f"it claims an image of {width}x{height} but holds {len(pixels)} bytes")
    image = pixels.view(_DEPTHS[depth]).reshape(height, width, -1)
    start, end = root.number(_EXPOSURE_START, "q"), root.number(_EXPOSURE_END, "q")
    exposure = root.number(_EXPOSURE, "q") or (end - start if end else 0)
    if not 0 <= exposure <= MAX_EXPOSURE_US:
        raise DamageError("its exposure is impossible")
    timestamp = start if start or end else root.number(_TIMESTAMP, "q")
    if abs(timestamp) > MAX_TIME_US:
        raise DamageError("its time is impossible")
    return Frame(image[..., :3] if more_channels else image[..., 0], timestamp, exposure, (x, y))


def _encode_frame(frame: Frame, source: int) -> bytes:
    image = frame.image
    builder = flatbuffers.Builder(image.nbytes + 256)
    pixels = builder.CreateByteVector(image.tobytes())
    builder.StartObject(_SOURCE + 1)
    times = {
        _TIMESTAMP: frame.timestamp_us,
        _EXPOSURE_START: frame.timestamp_us,
        _EXPOSURE_END: frame.end_us,
        _EXPOSURE: frame.exposure_us,
    }
    for slot, time_us in times.items():
        builder.PrependInt64Slot(slot, time_us, 0)
    builder.PrependUOffsetTRelativeSlot(_PIXELS, pixels, 0)
    for slot, value in zip((_WIDTH, _HEIGHT, _X, _Y), (*frame.size, *frame.position), strict=True):
        builder.PrependInt16Slot(slot, value, 0)
    depth = next(code for code, dtype in _DEPTHS.items() if dtype == image.dtype)
    builder.PrependInt8Slot(_FORMAT, depth + 8 * (image[0, 0].size - 1), 0)
    builder.PrependInt8Slot(_SOURCE, source, 0)
    builder.FinishSizePrefixed(builder.EndObject(), FRAMES.encode())
    return bytes(builder.Output())
