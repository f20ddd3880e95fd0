"""Event messages as arrays: dvs_msgs/EventArray and its like, and libcaer_driver's packets."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import TypesysError, get_types_from_msg

from evlive.packets import Array, Size, make_events
from evlive.recordings.caer.packets import POLARITY, WRAP_US, polarity_events
from evlive.recordings.damage import DamageError, checked
from evlive.recordings.ros.container import Channel

# A layout lists the fields as name:code, first those between the header and the events.
DVS_MSGS = "height:I width:I / x:H y:H sec:I nanosec:I polarity:B"
_CODES = dict(zip(("bool", "byte", "char", "uint8", "int8"), "BBBBb", strict=True))
_CODES |= {"uint16": "H", "int16": "h", "uint32": "I", "int32": "i", "uint64": "Q", "int64": "q"}
_CODES |= {"float32": "f", "float64": "d"}
_NAMES = {"p": "polarity", "pol": "polarity", "on": "polarity"}
_CDR_START = 4  # alignment counts from after the four bytes that name the byte order
Payload = tuple[int, Array]  # the time base in microseconds, and the bytes

# The top four bits of a compressed word.
TIME_HIGH, TIME_LOW, SET_X, ONE_EVENT, SET_BASE_Y, EIGHT_EVENTS = range(6)
# Each message starts its time afresh, as if with these words.
RESTART = np.array([TIME_HIGH << 12, TIME_LOW << 12], "<u2")


def layout_of(channel: Channel) -> str | None:
    """Return the layout of a type that is a header, some numbers and a list of events."""
    try:
        types: Any = get_types_from_msg(channel.definition, channel.type)
    except TypesysError:
        types = {}
    if len(types) < 2:  # older ROS 2 bags have no definitions
        return DVS_MSGS if channel.type.endswith(("/EventArray", "/EventPacket")) else None
    try:
        (_, header), *between, (_, (last_kind, (element, *_))) = types[channel.type][1]
        if header[1] != "std_msgs/msg/Header" or last_kind != Nodetype.SEQUENCE:
            return None
        head, event = _fields(between), _fields(types[element[1]][1])
    except (LookupError, ValueError, TypeError):
        return None
    names = sorted(each.partition(":")[0] for each in event)
    needed = {"x", "y", "sec", "polarity"} <= set(names) and len(set(names)) == len(names)
    return " ".join([*head, "/", *event]) if needed else None


def _fields(described: list[Any]) -> list[str]:
    """Raises LookupError at a field that is no number or time."""
    fields = []
    for name, (kind, detail) in described:
        if kind == Nodetype.NAME and detail == "builtin_interfaces/msg/Time":
            fields += ["sec:I", "nanosec:I"]
        else:
            fields.append(f"{_NAMES.get(name, name)}:{_CODES[detail[0]]}")
    return fields


class _Plan(NamedTuple):
    """CDR pads each field to its size, so the first event may lie otherwise than all later ones."""

    head: struct.Struct  # ends with the number of events
    head_names: list[str]
    first: struct.Struct
    later: struct.Struct
    dtype: np.dtype  # of the later ones


@cache
def _plan(layout: str, order: str, phase: int | None) -> _Plan:
    """`phase` is where the header ends, modulo 8, or None where nothing is padded."""
    head, event = ([each.split(":") for each in part.split()] for part in layout.split("/"))
    position, structs, offsets = phase or 0, [], list[int]()
    for fields in [*head, ["count", "I"]], event, event:
        text, start, offsets = order, position, []
        for _, code in fields:
            padding = 0 if phase is None else -position % struct.calcsize(code)
            text += "x" * padding + code
            offsets.append(position + padding - start)
            position += padding + struct.calcsize(code)
        structs.append(struct.Struct(text))
    dtype = np.dtype(
        {
            "names": [name for name, _ in event],
            "formats": [order + code for _, code in event],
            "offsets": offsets,
            "itemsize": structs[2].size,
        }
    )
    return _Plan(structs[0], [name for name, _ in head], structs[1], structs[2], dtype)


def _opened(data: memoryview, layout: str, cdr: bool) -> tuple[_Plan, tuple[int, ...], int]:
    """Return a message's plan, the numbers before its events, and where those start."""
    order = ">" if cdr and not data[1] & 1 else "<"
    # Before the frame's name come 12 bytes: the byte order or a sequence number, and the stamp.
    position = 16 + struct.unpack_from(order + "I", data, 12)[0]
    plan = _plan(layout, order, (position - _CDR_START) % 8 if cdr else None)
    return plan, plan.head.unpack_from(data, position), position + plan.head.size


def stated_size(data: memoryview, layout: str, cdr: bool) -> Size | None:
    with checked():
        plan, numbers, _ = _opened(data, layout, cdr)
        stated = dict(zip(plan.head_names, numbers, strict=False))
        size = int(stated.get("width", 0)), int(stated.get("height", 0))
    return size if all(size) else None


def decode_arrays(messages: Sequence[memoryview], layout: str, cdr: bool) -> Array:
    parts: list[bytes | memoryview] = []
    with checked():
        for data in messages:
            plan, (*_, count), start = _opened(data, layout, cdr)
            if count:
                end = start + plan.first.size + (count - 1) * plan.later.size
                if not 0 <= len(data) - end < 8:
                    raise DamageError("its length does not match its number of events")
                parts.append(plan.later.pack(*plan.first.unpack_from(data, start)))
                parts.append(data[start + plan.first.size : end])
        records = np.frombuffer(b"".join(parts), plan.dtype)
    times = records["sec"] * np.int64(1_000_000) + (records["nanosec"] + np.uint32(500)) // 1000
    polarity = records["polarity"]
    # Beside ones, a 255 is a -1 that was stored without its sign.
    is_on = polarity == 1 if polarity.max(initial=0) >= 255 and 1 in polarity else polarity > 0
    return make_events(times, records["x"], records["y"], is_on)


def decode_plain(payloads: Sequence[Payload]) -> Array:
    parts = [data[: len(data) // 8 * 8] for _, data in payloads]
    counts = [len(each) // POLARITY.itemsize for each in parts]
    records = np.concatenate(parts).view(POLARITY)
    times = records["time"] + np.repeat([base for base, _ in payloads], counts)
    # The base has the wraps of the 31-bit time up to a message's first event.
    firsts = [each.view(POLARITY)["time"][:1].sum() for each in parts]
    if max(firsts) > WRAP_US // 2:
        times += WRAP_US * (records["time"] < np.repeat(firsts, counts) - WRAP_US // 2)
    return polarity_events(np.ascontiguousarray(records["data"]), times)


def decode_compressed(payloads: Sequence[Payload]) -> Array:
    """Most words set a state, which is here repeated over the events that it holds for."""
    parts = [each for _, data in payloads for each in (RESTART, data[: len(data) & ~1].view("<u2"))]
    words = np.concatenate(parts)
    codes = (words >> 12).astype(np.uint8)
    eights = np.flatnonzero(codes == EIGHT_EVENTS)
    masks = words[eights].astype(np.uint8)
    emitted = (codes == ONE_EVENT).astype(np.int32)
    singles = np.flatnonzero(codes == ONE_EVENT)
    emitted[eights] = np.bitwise_count(masks)
    given = emitted.cumsum(dtype=np.int32)  # the events up to each word
    total = int(given[-1])

    def held(rows: Array, values: Array) -> Array:
        lengths = np.diff(given[rows], prepend=0, append=total)
        return np.repeat(np.append(values.dtype.type(0), values), lengths)

    def state(code: int) -> Array:
        rows = np.flatnonzero(codes == code)
        return held(rows, words[rows] & 0xFFF)

    starts = np.cumsum([0, *map(len, parts)])[:-1:2]
    times = held(starts, np.array([base for base, _ in payloads], np.int64))
    times += state(TIME_HIGH).astype(np.int32) << 12 | state(TIME_LOW)
    # Bit 11 of these is the polarity, and those below it are y.
    addresses = np.empty(total, np.uint16)
    addresses[given[singles] - 1] = words[singles]
    if len(eights):
        bases = np.append(0, np.flatnonzero(codes == SET_BASE_Y))
        own = bases[np.searchsorted(bases, eights) - 1]
        base = words[own] + 8 * (np.arange(len(eights)) - np.searchsorted(eights, own))
        bits = np.flatnonzero(np.unpackbits(masks, bitorder="little"))
        from_a_mask = np.ones(total, bool)
        from_a_mask[given[singles] - 1] = False
        addresses[from_a_mask] = base[bits >> 3] + (bits & 7)
    return make_events(times, state(SET_X) & 0x7FF, addresses & 0x7FF, addresses >> 11 & 1)


DECODERS = {"libcaer": decode_plain, "libcaer_cmp": decode_compressed}
