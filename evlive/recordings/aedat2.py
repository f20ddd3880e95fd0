"""AEDAT 2.0, as jAER writes it: a text header, then one record for each event or pixel read."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from evlive.packets import Array, Frame, Readings, Size, make_events
from evlive.recordings.cache import Progress, cached_contents
from evlive.recordings.damage import DamageError, ended, skipped
from evlive.recordings.reader import (
    EVENTS,
    FRAMES,
    IMUS,
    KINDS,
    MAX_EXPOSURE_US,
    MAX_HEADER_BYTES,
    Content,
    Contents,
    Reader,
    Stream,
)
from evlive.recordings.scanning import IndexBuilder
from evlive.recordings.shared_file import SharedFile
from evlive.recordings.units import chip_size, imu_readings

RECORD_BYTES = 8  # a big-endian address and time
BLOCK_BYTES = RECORD_BYTES << 16
MAX_FRAME_BYTES = 256 << 20  # from a frame's first read to its last, with the events between
# Data may start with a "#" too, but has a zero byte among its first four.
HEADER = re.compile(rb"(?:#[^\0-\x08\n]{3,}\n|#[^\0-\x08\n]*\n(?=#))*")
END_OF_HEADER = re.compile(rb"^# ?End of ASCII Header\r?\n", re.IGNORECASE | re.MULTILINE)
# Bits 31, 11 and 10 of an address say what it is.
KIND_BITS, RESET_READ, SIGNAL_READ, IMU_WORD = 0x8000_0C00, 0x8000_0000, 0x8000_0400, 0x8000_0C00
NOT_AN_EVENT = 0x8000_0400
IMU_WORDS = 7  # three accelerations, the temperature, three rates
# The DVS128 and its forerunners have 16-bit addresses: a sync flag, y, x, and 0 for ON.
DVS128, DVS128_SIZE, DVS128_SYNC = "DVS128", (128, 128), 0x8000
UNKNOWN_SENSOR = "unknown sensor"
PREFERENCE = re.compile(
    r'<node name="(?P<node>[^"]*)"|key="(?P<key>[^"]*)" value="(?P<value>[^"]*)"'
)
DEFAULT_GYRO_RANGE = 1000  # degrees a second, in jAER
STREAM_KINDS = EVENTS, FRAMES, IMUS  # by number


@dataclass
class _Readout:
    """One pass of reset reads, or of signal reads, over the pixels."""

    start: int  # in bytes
    end: int
    count: int
    first_us: int
    last_us: int
    first_address: int
    last_address: int


class Aedat2File(Reader):
    """An entry's `detail` is a time near its own, by which the 32-bit times are unwrapped."""

    format = "AEDAT 2.0"

    def __init__(self, path: Path, progress: Progress | None = None) -> None:
        self.path = path
        self.files = [path]
        self._file = self.resources.enter_context(SharedFile(path))
        start = self._file.read(0, MAX_HEADER_BYTES)
        header = HEADER.match(start)
        assert header
        self._start = (END_OF_HEADER.search(start, 0, header.end()) or header).end()
        self._header = start[: self._start].decode("latin-1")
        # The converter aedat4to2, known by its spelling, mirrors all and keeps 8 bits.
        self._is_converted = "AEChip: DAVI346" in self._header
        chip = re.search(r"AEChip: *(?:\S*\.)?(\w+)", self._header)
        self._chip = chip[1] if chip else ""
        self._is_dvs128 = self._has_dvs128_addresses()
        self.contents = cached_contents(self.files, self._scan, progress)

    def content(self, entry: np.void) -> Content:
        offset, size, near_us = (int(entry[name]) for name in ("offset", "size", "detail"))
        stream = self.contents.streams[int(entry["stream"])]
        if stream.kind == IMUS:
            return self._imu(*self._imu_words(offset, size, near_us))
        addresses, times = self._records(offset, size)
        width, height = stream.size or (0, 0)
        if stream.kind == FRAMES:
            image, position = _picture(addresses, (width, height))
            if self._is_converted:
                image = image[:, ::-1]
            exposure_us = int(entry["last_us"] - entry["first_us"])
            return Frame(image, int(entry["first_us"]), exposure_us, position)
        own = np.flatnonzero(self._is_event(addresses))
        addresses, times = addresses[own], _unwrapped(times[own], near_us)
        if self._is_dvs128:
            x, y = addresses >> 1 & 0x7F, addresses >> 8 & 0x7F
            return make_events(times, width - 1 - x, height - 1 - y, ~addresses & 1)
        x, y = _pixels(addresses)
        # jAER counts y from the bottom, and the x of events, but not of frames, from the right.
        x = x if self._is_converted else width - 1 - x
        return make_events(times, x, height - 1 - y, addresses >> 11 & 1)

    def _has_dvs128_addresses(self) -> bool:
        """Old headers name no chip. On a DAVIS, 16 bits reach only 16 pixels of the bottom row."""
        if self._chip:
            return bool(re.search("DVS128|Tmpdiff128", self._chip, re.IGNORECASE))
        addresses = self._records(self._start, BLOCK_BYTES)[0]
        return bool(addresses.any() and (addresses >> 16 == 0).mean() > 0.99)

    def _is_event(self, addresses: Array) -> Array:
        return addresses & (DVS128_SYNC if self._is_dvs128 else NOT_AN_EVENT) == 0

    def _records(self, offset: int, size: int) -> tuple[Array, Array]:
        data = self._file.read(offset, size)
        words = np.frombuffer(data, ">u4", len(data) // RECORD_BYTES * 2)
        return words[::2].astype(np.uint32), words[1::2]

    def _scan(self, progress: Progress) -> Contents:
        index, length = IndexBuilder(), self._file.length
        end = length - (length - self._start) % RECORD_BYTES
        readouts: dict[int, list[_Readout]] = {RESET_READ: [], SIGNAL_READ: []}
        near_us = None
        for offset in range(self._start, end, BLOCK_BYTES):
            progress(offset / length)
            span = offset, min(BLOCK_BYTES, end - offset)
            addresses, times = self._records(*span)
            sample = times[:: len(times) // 9 + 1]
            sample = sample if near_us is None else _unwrapped(sample, near_us)
            near_us = int(np.sort(sample)[len(sample) // 2])
            times = _unwrapped(times, near_us)
            if len(own := times[self._is_event(addresses)]):
                index.add(0, span, (len(own), int(own[0]), int(own[-1])), near_us)
            if len(own := self._imu_words(*span, near_us)[0]):
                index.add(2, span, (len(own), int(own[0]), int(own[-1])), near_us)
            for kind, found in readouts.items():
                rows = np.flatnonzero(addresses & KIND_BITS == kind)
                _extend(found, offset + RECORD_BYTES * rows, addresses[rows], times[rows])
        damage = _list_frames(readouts[RESET_READ], readouts[SIGNAL_READ], index)
        if end < length:
            damage.append(ended(end, length, "it was cut short"))
        entries = index.entries()
        streams = self._streams(readouts[SIGNAL_READ])
        filled = {number: streams[number] for number in np.unique(entries["stream"]).tolist()}
        return Contents(filled, entries, damage)

    def _streams(self, readouts: list[_Readout]) -> dict[int, Stream]:
        camera = self._chip or (
            DVS128 if self._is_dvs128 else "DAVIS" if readouts else UNKNOWN_SENSOR
        )
        corners = Counter((each.first_address >> 12, each.last_address >> 12) for each in readouts)
        size = DVS128_SIZE if self._is_dvs128 else chip_size(camera)
        if not size and corners:
            x, y = _pixels(np.array(corners.most_common(1)[0][0]) << 12)
            size = int(x.max()) + 1, int(y.max()) + 1
        bits = 8 if self._is_converted else 10
        return {
            number: Stream(
                number, kind, KINDS[kind], camera, None if kind == IMUS else size, bits=bits
            )
            for number, kind in enumerate(STREAM_KINDS)
        }

    def _imu_words(self, offset: int, size: int, near_us: int) -> tuple[Array, Array]:
        """Return the times and the seven values of the samples that start in a block."""
        addresses, times = self._records(offset, size + 64 * RECORD_BYTES)
        rows = np.flatnonzero(addresses & KIND_BITS == IMU_WORD)
        codes = addresses[rows] >> 28 & 7
        starts = np.flatnonzero((codes == 0) & (rows < size // RECORD_BYTES))
        words = starts[starts + IMU_WORDS <= len(rows), None] + np.arange(IMU_WORDS)
        whole = rows[words[(codes[words] == np.arange(IMU_WORDS)).all(1)]]
        values = (addresses[whole] >> 12).astype(np.uint16).view(np.int16)
        return _unwrapped(times[whole[:, 0]], near_us), values

    def _imu(self, times_us: Array, values: Array) -> Readings:
        full_g, full_rate = self._imu_ranges
        fractions = values / 32768
        celsius = values[:, 3] / 340 + 35
        return imu_readings(
            times_us, fractions[:, :3] * full_g, fractions[:, 4:] * full_rate, celsius
        )

    @cached_property
    def _imu_ranges(self) -> tuple[float, float]:
        """The header's settings may be stale or absent, but gravity shows the range in g."""
        entries = self.entries_of(self.contents.streams[STREAM_KINDS.index(IMUS)])
        blocks = entries[:: len(entries) // 8 + 1][["offset", "size", "detail"]].tolist()
        values = np.concatenate([self._imu_words(*block)[1] for block in blocks])
        gravity = max(float(np.median(np.linalg.norm(values[:, :3], axis=1))), 1)
        full_g = float(np.clip(2 ** round(np.log2(32768 / gravity)), 2, 16))
        # Converters state none. They pair 8 g with 1000 degrees a second, and 4 g with 500.
        return full_g, _gyro_range(self._header, self._chip) or 125 * full_g


def _gyro_range(header: str, chip: str) -> int | None:
    """Return the range in degrees a second by jAER's preferences, which may be of many chips."""
    ranges, node = {}, ""
    for found in PREFERENCE.finditer(header):
        if found["node"] is not None:
            node = found["node"].lower()
        elif stated := re.fullmatch(r"GyroFullScaleDegPerSec(\d{3,4})", found["value"]):
            owner = f"{node}." if chip_size(node) else ""
            key = found["key"].lower()
            ranges[key if chip_size(key) else owner + key] = int(stated[1])
    # The key changed in 2016, and the old one stays behind in the preferences.
    for name in "imu.gyroscale", "imugyroscale":
        if own := ranges.get(f"{chip.lower()}.{name}") or ranges.get(name):
            return own
    return DEFAULT_GYRO_RANGE if ranges or node else None


def _pixels(addresses: Array) -> tuple[Array, Array]:
    return (addresses >> 12 & 0x3FF).astype(np.int16), (addresses >> 22 & 0x1FF).astype(np.int16)


def _unwrapped(times: Array, near_us: int) -> Array:
    steps = (times.astype(np.uint32) - np.uint32(near_us & 0xFFFF_FFFF)).view(np.int32)
    return steps + np.int64(near_us)


def _readout_starts(addresses: Array) -> Array:
    """Reads go along rows or columns, so only a new readout jumps in both x and y."""
    x, y = _pixels(addresses)
    return np.flatnonzero((np.abs(np.diff(x)) > 2) & (np.abs(np.diff(y)) > 2)) + 1


def _extend(readouts: list[_Readout], places: Array, addresses: Array, times: Array) -> None:
    """Add one block's reads of one kind."""
    if not len(places):
        return
    edges = [0, *_readout_starts(addresses).tolist(), len(places)]
    for first, stop in pairwise(edges):
        last = stop - 1
        new = _Readout(
            int(places[first]),
            int(places[last]) + RECORD_BYTES,
            stop - first,
            int(times[first]),
            int(times[last]),
            int(addresses[first]),
            int(addresses[last]),
        )
        old = readouts[-1] if readouts and not first else None
        if old and not len(_readout_starts(np.array([old.last_address, new.first_address]))):
            old.end = new.end
            old.count += new.count
            old.last_us = new.last_us
            old.last_address = new.last_address
        elif new.count > 2 or stop == len(places):  # fewer are stray records
            readouts.append(new)


def _list_frames(resets: list[_Readout], signals: list[_Readout], index: IndexBuilder) -> list[str]:
    """Pair each readout of signal reads with the resets before it. Returns the damage."""
    if not (resets and signals):
        return []
    counts = np.sort([each.count for each in signals])
    usual = counts[counts.cumsum().searchsorted(counts.sum() / 2)]  # by the reads that it holds
    owners = np.searchsorted([each.start for each in resets], [each.start for each in signals]) - 1
    damage = []
    for signal, owner in zip(signals, owners.tolist(), strict=True):
        reset = resets[max(owner, 0)]
        rolling_shutter = reset.end > signal.start
        start_us = reset.first_us if rolling_shutter else reset.last_us
        size = signal.end - reset.start
        whole = all(abs(each.count - usual) <= usual // 100 for each in (reset, signal))
        timely = 0 <= signal.first_us - start_us <= MAX_EXPOSURE_US
        if whole and timely and 0 < size <= MAX_FRAME_BYTES:
            index.add(1, (reset.start, size), (1, start_us, signal.first_us))
        elif signal is not signals[0] and signal is not signals[-1]:  # a take starts anywhere
            damage.append(skipped(f"byte {signal.start}", "its frame lacks some of its reads"))
    return damage


def _picture(addresses: Array, sensor: Size) -> tuple[Array, tuple[int, int]]:
    """Return reset less signal, and where on the sensor that lies."""
    levels = np.zeros((2, 512, 1024), np.int16)
    for plane, kind in zip(levels, (RESET_READ, SIGNAL_READ), strict=True):
        reads = addresses[addresses & KIND_BITS == kind]
        # The tail of the frame before, or the head of the next, may lie between.
        reads = max(np.split(reads, _readout_starts(reads)), key=len)
        plane.ravel()[reads >> 12 & 0x7FFFF] = reads & 0x3FF
    x, y = _pixels(reads)
    width, height = sensor
    left, right, bottom, top = 0, width, 0, height
    if 0 < len(reads) < 0.99 * width * height:
        left, right, bottom, top = int(x.min()), int(x.max()) + 1, int(y.min()), int(y.max()) + 1
    if right > width or top > height or not len(reads):
        raise DamageError("its image does not fit on the sensor")
    reset, signal = levels[:, bottom:top, left:right]
    return np.maximum(reset - signal, 0).astype(np.uint16)[::-1], (left, height - top)
