"""FlatBuffers access that checks its bounds, and moves vectors of tables in bulk.

The library takes several calls for each field, which is too slow for a thousand packets a second
or an index of a million.
"""

import struct
from typing import Any

import numpy as np

from evlive.packets import Array
from evlive.recordings.compression import Buffer
from evlive.recordings.damage import DamageError

_FIRST_SLOT = 4  # a vtable starts with its own size and its table's
_VECTOR_AT = 32  # where the elements of a packed vector start; a multiple of 8


class Root:
    """A buffer's root table. Use it inside `checked`."""

    def __init__(self, buffer: Buffer, identifier: str, size_prefixed: bool = True) -> None:
        start = 4 * size_prefixed
        if buffer[start + 4 : start + 8] != identifier.encode():
            raise DamageError(f"it is not of type {identifier}")
        self._buffer = buffer
        self._table = start + self._read("<I", start)
        self._vtable = self._table - self._read("<i", self._table)
        if self._vtable < 0:  # struct would count from the end
            raise IndexError

    def number(self, slot: int, code: str, default: int = 0) -> int:
        offset = self._offset(slot)
        return self._read("<" + code, self._table + offset) if offset else default

    def vector(self, slot: int, dtype: np.dtype) -> Array:
        """Return a read-only view."""
        start, length = self._span(slot)
        return np.frombuffer(self._buffer, dtype, length, start)

    def records(self, dtype: np.dtype) -> Array:
        """Read the vector of tables in slot 0. Field k of `dtype` is the tables' slot k."""
        start, length = self._span(0)
        tables = np.frombuffer(self._buffer, "<u4", length, start) + (start + 4 * np.arange(length))
        vtables = tables - self._gather(tables, np.dtype("<i4"))
        slots = (self._gather(vtables, np.dtype("<u2")).astype(int) - _FIRST_SLOT) // 2
        records = np.zeros(length, dtype)
        for slot, name in enumerate(dtype.names or ()):
            rows = np.flatnonzero(slot < slots)
            offsets = self._gather(vtables[rows] + _FIRST_SLOT + 2 * slot, np.dtype("<u2"))
            rows, offsets = rows[offsets > 0], offsets[offsets > 0]
            records[name][rows] = self._gather(tables[rows] + offsets, dtype[name])
        return records

    def _span(self, slot: int) -> tuple[int, int]:
        if not (offset := self._offset(slot)):
            return 0, 0
        at = self._table + offset + self._read("<I", self._table + offset)
        return at + 4, self._read("<I", at)

    def _offset(self, slot: int) -> int:
        at = _FIRST_SLOT + 2 * slot
        return self._read("<H", self._vtable + at) if at < self._read("<H", self._vtable) else 0

    def _read(self, layout: str, position: int) -> int:
        return struct.unpack_from(layout, self._buffer, position)[0]

    def _gather(self, positions: Array, dtype: np.dtype) -> Array:
        if len(positions) and positions.min() < 0:
            raise IndexError
        at_every_byte: Array = np.ndarray(
            len(self._buffer) - dtype.itemsize + 1, dtype, self._buffer, strides=(1,)
        )
        return at_every_byte[positions]


def pack_vector(identifier: str, length: int, body: bytes) -> bytes:
    """Return a size-prefixed buffer whose root table has one field: a vector that starts `body`."""
    # Size, root offset, identifier, padding, a vtable of one slot, the table, the vector's length.
    layout = "<II4s2x3HiII"
    return (
        struct.pack(
            layout, _VECTOR_AT - 4 + len(body), 16, identifier.encode(), 6, 8, 4, 6, 4, length
        )
        + body
    )


def pack_records(identifier: str, records: Array) -> bytes:
    """The inverse of `Root.records`. All tables have every field, and share one vtable."""
    names = records.dtype.names or ()
    layout = np.dtype(
        [("vtable", "<i4"), *((name, records.dtype[name]) for name in names)], align=True
    )
    fields: Any = layout.fields
    vtable = np.array(
        [
            _FIRST_SLOT + 2 * len(names),
            layout.itemsize,
            *(fields[name][1] for name in names),
        ],
        "<u2",
    )
    rows = np.arange(len(records))
    vtable_at = 4 * len(records)
    padding = -(vtable_at + vtable.nbytes) % 8
    tables_at = vtable_at + vtable.nbytes + padding + layout.itemsize * rows
    tables = np.zeros(len(records), layout)
    tables["vtable"] = tables_at - vtable_at
    for name in names:
        tables[name] = records[name]
    offsets = (tables_at - 4 * rows).astype("<u4")
    return pack_vector(
        identifier,
        len(records),
        b"".join([offsets.tobytes(), vtable.tobytes(), bytes(padding), tables.tobytes()]),
    )
