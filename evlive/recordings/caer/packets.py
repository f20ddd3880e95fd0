"""The packets of libcaer and cAER: a 28-byte head, then events of one type."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evlive.packets import TRIGGER, Array, Frame, Readings, make_events
from evlive.recordings.compression import MAX_PACKET_BYTES
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, MAX_EXPOSURE_US, TRIGGERS
from evlive.recordings.stored_images import as_image
from evlive.recordings.units import imu_readings

HEAD = struct.Struct("<hhiiiiii")
KIND_OF_TYPE = TRIGGERS, EVENTS, FRAMES, IMUS  # the other types are of other devices
WRAP_US = 1 << 31
POLARITY = np.dtype([("data", "<u4"), ("time", "<i4")])
_IMU = np.dtype([*POLARITY.descr, ("in_g", "<f4", 3), ("rates", "<f4", 3), ("celsius", "<f4")])
_RECORDS = {TRIGGERS: POLARITY, EVENTS: POLARITY, IMUS: _IMU}
_FRAME = struct.Struct("<I8i")
_COLOUR_FILTERS = {1: "rggb", 2: "grbg", 3: "gbrg", 4: "bggr"}


class Head(NamedTuple):
    type: int
    source: int
    event_bytes: int
    time_offset: int
    wraps: int
    capacity: int
    number: int
    valid: int

    @property
    def kind(self) -> str | None:
        return KIND_OF_TYPE[self.type] if 0 <= self.type < len(KIND_OF_TYPE) else None

    @property
    def body_bytes(self) -> int:
        return self.capacity * self.event_bytes


class CaerPacket(NamedTuple):
    head: Head
    body: memoryview


def read_head(data: bytes | memoryview) -> Head:
    if len(data) < HEAD.size:
        raise DamageError("it was cut short")
    head = Head(*HEAD.unpack_from(data))
    sized = head.kind not in _RECORDS or head.event_bytes == _RECORDS[head.kind].itemsize
    if not (
        min(head) >= 0
        and head.time_offset + 4 <= head.event_bytes
        and head.valid <= head.number <= head.capacity
        and sized
    ):
        raise DamageError("its header is broken" if any(head) else "it is all zeros")
    if head.body_bytes > MAX_PACKET_BYTES:
        raise DamageError(f"it is beyond the limit of {MAX_PACKET_BYTES >> 20} MB")
    return head


def polarity_events(data: Array, times_us: Array) -> Array:
    return make_events(times_us, data >> 17, data >> 2 & 0x7FFF, data >> 1 & 1)


def decode_records(packets: Sequence[CaerPacket], kind: str) -> Array | Readings:
    """Join the valid events of packets of one kind."""
    layout = _RECORDS[kind]
    bodies = [body[: head.number * layout.itemsize] for head, body in packets]
    records = np.frombuffer(b"".join(bodies), layout)
    wraps_us = np.array([head.wraps * WRAP_US for head, _ in packets], np.int64)
    times = records["time"] + wraps_us.repeat([len(each) // layout.itemsize for each in bodies])
    valid = (records["data"] & 1).astype(bool)
    if kind == TRIGGERS:
        # A rising edge, a falling one and a pulse, which AEDAT 4 numbers from 1.
        types = (records["data"] >> 1 & 0x7F).astype(int) - 1
        valid &= (types >= 1) & (types <= 3)
        return Readings(np.rec.fromarrays([times[valid], types[valid]], TRIGGER).view(np.ndarray))
    if not valid.all():
        records, times = records[valid], times[valid]
    if kind == IMUS:
        return imu_readings(times, records["in_g"], records["rates"], records["celsius"])
    return polarity_events(np.ascontiguousarray(records["data"]), times)


def decode_frame(packet: CaerPacket, number: int) -> tuple[Frame, str | None] | None:
    """Return a packet's frame and the colour filter over it, or None if it is marked invalid."""
    head, body = packet
    with checked():
        event = body[number * head.event_bytes : (number + 1) * head.event_bytes]
        info, _, read_us, start_us, end_us, width, height, x, y = _FRAME.unpack_from(event)
        if not info & 1:
            return None
        channels = info >> 1 & 7 or 1
        if min(width, height) < 1:
            raise DamageError(f"it claims an image of {width}x{height}")
        pixels = np.frombuffer(event, "<u2", width * height * channels, _FRAME.size)
        image = as_image(pixels.reshape(height, width, channels), rgb=True)
    exposure_us = (end_us - start_us) % WRAP_US
    if exposure_us > MAX_EXPOSURE_US:
        raise DamageError("its exposure is impossible")
    # The head counts the wraps up to the end of the readout.
    wraps = head.wraps - (start_us - read_us > WRAP_US // 2 and head.wraps > 0)
    colour_filter = _COLOUR_FILTERS.get(info >> 4 & 15) if channels == 1 else None
    return Frame(image, wraps * WRAP_US + start_us, exposure_us, (x, y)), colour_filter
