"""The hidden folder in which an output is made, and the lock that gives it to one run."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evlive.errors import EvliveError
from evlive.files.moves import undo_unfinished

SUFFIX = ".evlive-partial"
LOCK = "lock"
MAX_NAME_BYTES = 255


def place_of(path: Path) -> Path:
    """Where an output really is. A link to a folder is followed; a link to a file is the output."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _staging_folder(place: Path) -> Path:
    if place.is_dir() and (place.is_mount() or not os.access(place.parent, os.W_OK)):
        return place / SUFFIX
    name = os.fsencode(f".{place.name}{SUFFIX}")
    if len(name) > MAX_NAME_BYTES:
        return place.with_name(f".{hashlib.sha256(name).hexdigest()}{SUFFIX}")
    return place.with_name(os.fsdecode(name))


@contextmanager
def locked(path: Path) -> Iterator[Path]:
    """Refuse every other run that would write to `path`. Yields an empty folder on its disk.

    The system drops the lock of a killed run, and the next run clears up after it.
    """
    from filelock import FileLock, Timeout

    staging = _staging_folder(place_of(path))
    with ExitStack() as stack:
        missing = [folder for folder in staging.parents if not folder.exists()]
        stack.callback(_remove_empty, [staging, *missing])
        try:
            staging.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(staging / LOCK, blocking=False, thread_local=False))
            _clear(staging)
        except Timeout:
            raise EvliveError(
                f"another run is writing {path}; wait for it, or choose another output"
            ) from None
        except OSError as error:
            raise EvliveError(f"cannot write {path} ({error.strerror})") from error
        try:
            yield staging
        finally:
            with suppress(OSError):  # the next run tries again
                _clear(staging)
                (staging / LOCK).unlink()


def _clear(staging: Path) -> None:
    undo_unfinished(staging)
    for path in staging.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != LOCK:
            path.unlink()


def _remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
