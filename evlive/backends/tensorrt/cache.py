"""Engines and compiled kernels, kept in the user's cache from one start to the next."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from evlive.errors import EvliveError, Report, once
from evlive.files import write_file

DIGEST_BYTES = 32  # a file is its content's SHA-256, then the content


@dataclass(frozen=True)
class Cached:
    path: Path
    report: Report

    def read(self) -> bytes | None:
        """Return None if it is missing, unreadable or damaged."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        content = stored[DIGEST_BYTES:]
        return content if hashlib.sha256(content).digest() == stored[:DIGEST_BYTES] else None

    def write(self, content: bytes) -> None:
        if content == self.read():
            return
        try:
            write_file(self.path, hashlib.sha256(content).digest() + content, overwrite=True)
        except (EvliveError, OSError):
            self.report(
                f"cannot write to the cache {self.path.parent}, so TensorRT starts slowly each time"
            )


@contextmanager
def cached_files(identity: bytes, report: Report) -> Iterator[tuple[Cached, Cached]]:
    """Yield an engine's plan and its kernels. A second process waits, and then finds them made."""
    from filelock import FileLock
    from platformdirs import user_cache_path

    path = user_cache_path("evlive") / hashlib.sha256(identity).hexdigest()[:32]
    report = once(report)
    with ExitStack() as stack:
        with suppress(OSError):  # a read-only cache has no writer to wait for
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        engine, kernels = (Cached(path.with_suffix(end), report) for end in (".engine", ".kernels"))
        yield engine, kernels
