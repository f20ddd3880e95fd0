"""Engines and compiled kernels, kept in the user's cache from one start to the next."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evlive.files import write_file

DIGEST_BYTES = 32  # a file is its content's SHA-256, then the content


@dataclass(frozen=True)
class Cached:
    path: Path

    def read(self) -> bytes | None:
        """Return None if it is missing or damaged."""
        stored = self.path.read_bytes() if self.path.exists() else b""
        content = stored[DIGEST_BYTES:]
        return content if hashlib.sha256(content).digest() == stored[:DIGEST_BYTES] else None

    def write(self, content: bytes) -> None:
        if content != self.read():
            write_file(self.path, hashlib.sha256(content).digest() + content, overwrite=True)


@contextmanager
def cached_files(identity: bytes) -> Iterator[tuple[Cached, Cached]]:
    """Yield an engine's plan and its kernels. A second process waits, and then finds them made."""
    from filelock import FileLock
    from platformdirs import user_cache_path

    path = user_cache_path("evlive", ensure_exists=True) / hashlib.sha256(identity).hexdigest()[:32]
    with FileLock(path.with_suffix(".lock")):
        yield Cached(path.with_suffix(".engine")), Cached(path.with_suffix(".kernels"))
