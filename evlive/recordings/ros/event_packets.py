"""The two encodings in which libcaer_driver fills an event_camera_msgs/EventPacket."""

from collections.abc import Sequence

import numpy as np

from evlive.packets import Array, make_events
from evlive.recordings.caer.packets import POLARITY, WRAP_US, polarity_events

Payload = tuple[int, Array]  # the time base in microseconds, and the bytes

# The top four bits of a compressed word.
TIME_HIGH, TIME_LOW, SET_X, ONE_EVENT, SET_BASE_Y, EIGHT_EVENTS = range(6)
# Each message starts its time afresh, as if with these words.
RESTART = np.array([TIME_HIGH << 12, TIME_LOW << 12], "<u2")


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
