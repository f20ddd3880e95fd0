"""Lets a folder's many files change at one stroke, though it may hold other people's too."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from evlive.files.moves import exchange

MAX_OTHER_FILES = 10_000  # a folder with more is somebody's home, and is not moved even briefly


def entries_under(folder: Path) -> Iterator[Path]:
    """Files, links and folders, each after its parent. Links are not followed."""
    for path in folder.iterdir():
        yield path
        if _is_folder(path):
            yield from entries_under(path)


def files_under(folder: Path) -> list[Path]:
    return [path for path in entries_under(folder) if not _is_folder(path)]


@contextmanager
def behind_shadow_copy(
    folder: Path, old: Collection[Path], new: Path, staging: Path
) -> Iterator[Path]:
    """Yield where `folder` is while a copy of its future, made of hard links, bears its name.

    The real folder comes back afterwards, since shells and file managers hold on to it. Where the
    disk has no hard links or cannot swap names, the folder stays where it is.
    """
    shadow = staging / "shadow"
    linked = None if staging.parent == folder else _link_future(folder, old, new, shadow)
    if linked is None or not exchange(shadow, folder):
        yield folder
        return
    try:
        yield shadow
    finally:
        if exchange(shadow, folder):
            _move_new_files(shadow, folder, linked)


def _link_future(folder: Path, old: Collection[Path], new: Path, copy: Path) -> set[int] | None:
    """Return the inodes of the copy's files, or None if it cannot be made."""
    try:
        others = (path for path in entries_under(folder) if path not in old)
        kept = list(islice(others, MAX_OTHER_FILES))
        if len(kept) == MAX_OTHER_FILES:
            return None
        copy.mkdir()
        shutil.copymode(folder, copy)
        for root, paths in (folder, kept), (new, entries_under(new)):
            for path in paths:
                twin = copy / path.relative_to(root)
                if _is_folder(path):
                    twin.mkdir(path.stat().st_mode | 0o700, exist_ok=True)
                else:
                    os.link(path, twin, follow_symlinks=False)
        return {path.lstat().st_ino for path in files_under(copy)}
    except OSError:
        return None


def _move_new_files(shadow: Path, folder: Path, linked: set[int]) -> None:
    """What was saved into the shadow copy was meant for the folder."""
    for path in files_under(shadow):
        if path.lstat().st_ino not in linked:
            place = folder / path.relative_to(shadow)
            place.parent.mkdir(parents=True, exist_ok=True)
            path.replace(place)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
