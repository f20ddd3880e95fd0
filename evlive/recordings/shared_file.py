"""A file that several threads read at any place."""

import re
from collections.abc import Iterator
from pathlib import Path
from threading import Lock
from typing import Self

SEARCH_BYTES = 1 << 20
MAX_MATCH_BYTES = 32


class SharedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb")
        self._lock = Lock()
        self.length = self._file.seek(0, 2)

    def read(self, offset: int, size: int) -> bytes:
        """Returns less at the end of the file."""
        with self._lock:
            self._file.seek(min(offset, self.length))
            return self._file.read(max(min(size, self.length - offset), 0))

    def find(self, pattern: re.Pattern[bytes], start: int) -> Iterator[int]:
        """Yield the places of a short pattern, from `start` on."""
        for offset in range(start, self.length, SEARCH_BYTES):
            for match in pattern.finditer(self.read(offset, SEARCH_BYTES + MAX_MATCH_BYTES)):
                if match.start() < SEARCH_BYTES:
                    yield offset + match.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._file.close()
