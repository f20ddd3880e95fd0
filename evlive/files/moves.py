"""Several renames that count as one: all happen, or all are undone."""

import ctypes
import errno
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

JOURNAL = "moves.json"
_NO_REPLACE, _EXCHANGE = 1, 2  # the flags of renameat2, which Python does not wrap
_AT_WORKING_FOLDER = -100

Move = tuple[Path, Path]
Fingerprint = tuple[int, int]


def fingerprint(path: Path) -> Fingerprint | None:
    """What a rename keeps and a save changes; None where there is nothing."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_size, status.st_mtime_ns


def exchange(first: Path, second: Path) -> bool:
    """Swap two names in one step. Returns whether the system could."""
    return _rename_with(_EXCHANGE, first, second)


def move_to_free_name(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if _rename_with(_NO_REPLACE, source, destination):
        return
    if fingerprint(destination):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(destination))
    source.rename(destination)


def _rename_with(flag: int, source: Path, destination: Path) -> bool:
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if rename is None:
        return False
    here = _AT_WORKING_FOLDER
    return not rename(here, os.fsencode(source), here, os.fsencode(destination), flag)


def move_all(moves: Sequence[Move], staging: Path, last_replaces: bool = False) -> None:
    """The last move decides: until it is made, a failure or the next run undoes the others."""
    *others, (last, its_place) = moves
    if others:
        rows = [(str(source), str(place), fingerprint(source)) for source, place in moves]
        draft = staging / f"{JOURNAL}.draft"
        draft.write_text(json.dumps(rows), "ascii")
        draft.rename(staging / JOURNAL)
    try:
        for move in others:
            move_to_free_name(*move)
        if last_replaces:
            last.replace(its_place)
        else:
            move_to_free_name(last, its_place)
    finally:
        undo_unfinished(staging)


def undo_unfinished(staging: Path) -> None:
    journal = staging / JOURNAL
    if not journal.exists():
        return
    *others, (last, _, _) = json.loads(journal.read_text("ascii"))
    if fingerprint(Path(last)):
        for source, place, moved in reversed(others):
            if fingerprint(Path(place)) == tuple(moved) and not fingerprint(Path(source)):
                move_to_free_name(Path(place), Path(source))
    journal.unlink()
