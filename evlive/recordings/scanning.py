"""What the readers share for their first pass: stepping over damage, and noting the packets."""

import struct
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from evlive.packets import Array
from evlive.recordings.cache import Progress
from evlive.recordings.damage import DamageError, ended, skipped
from evlive.recordings.reader import ENTRY

BATCH_BYTES = 1 << 19  # small packets are listed, and later read, in runs of about this size

Span = tuple[int, int]  # offset, size


class IndexBuilder:
    """Collects rows of ENTRY in the memory that they will need anyway."""

    _ROW = struct.Struct("<iiqqqqqq")

    def __init__(self) -> None:
        self._rows = bytearray()

    def add(
        self, stream: int, span: Span, extent: tuple[int, int, int], detail: int = 0, part: int = 0
    ) -> None:
        if extent[0]:
            self._rows += self._ROW.pack(stream, part, *span, detail, *extent)

    def entries(self) -> Array:
        return np.frombuffer(self._rows, ENTRY)


def walk(
    start: int,
    length: int,
    end_of: Callable[[int], int],
    candidates: Callable[[int], Iterable[int]],
    damage: list[str],
    progress: Progress,
) -> Iterator[Span]:
    """Yield the records of a file, each of which says where it ends.

    Where `end_of` raises DamageError, the walk goes on at the first of the `candidates` after that
    place from which two records in a row make sense.
    """

    def makes_sense(position: int) -> bool:
        try:
            following = end_of(position)
            return following >= length or end_of(following) > following
        except DamageError:
            return False

    position = start
    while position < length:
        progress(position / length)
        try:
            end = end_of(position)
        except DamageError as error:
            later = (each for each in candidates(position + 1) if each > position)
            resumed = next(filter(makes_sense, later), None)
            if resumed is None:
                damage.append(ended(position, length, error))
                return
            damage.append(skipped(f"byte {position}", error))
            position = resumed
        else:
            yield position, end - position
            position = end


def batched(
    spans: Iterable[Span], stays_alone: Callable[[int], bool] = lambda offset: False
) -> Iterator[Span]:
    """Join small spans that touch."""
    start = end = 0
    is_closed = False
    for offset, size in spans:
        is_alone = stays_alone(offset)
        if is_alone or is_closed or offset != end or end - start + size > BATCH_BYTES:
            if end > start:
                yield start, end - start
            start = offset
        end = offset + size
        is_closed = is_alone
    if end > start:
        yield start, end - start
