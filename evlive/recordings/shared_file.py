"""A file that several threads read at any place."""

from pathlib import Path
from threading import Lock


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

    def close(self) -> None:
        with self._lock:
            self._file.close()
