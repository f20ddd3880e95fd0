"""What is wrong with a part of a file, and the words for it."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_BROKEN = struct.error, TypeError, LookupError, ValueError, OverflowError


class DamageError(ValueError):
    """A part of a file that makes no sense. The rest may."""


@contextmanager
def checked(*more: type[Exception]) -> Iterator[None]:
    """Turn what parsing broken bytes raises into DamageError. `more` are a library's own errors."""
    broken: tuple[type[Exception], ...] = (*_BROKEN, *more)
    try:
        yield
    except DamageError:
        raise
    except broken as error:
        raise DamageError("its structure is broken") from error


def skipped(place: str, why: object) -> str:
    return f"skipped a damaged packet at {place}: {why}"


def ended(position: int, length: int, why: object) -> str:
    return f"the data ends at byte {position} of {length}; the next packet is unusable: {why}"


@dataclass
class DamageCounter:
    """Counts a kind of fault, so that it is reported once however often it occurs."""

    wording: str  # with a place for the count
    count: int = 0
    first_place: str = ""

    def add(self, count: int, place: str) -> None:
        if count:
            self.first_place = self.first_place or place
            self.count += count

    def lines(self) -> list[str]:
        line = f"{self.wording.format(f'{self.count:,}')}, the first at {self.first_place}"
        return [line] if self.count else []
