"""Outputs that get their name only when whole, and replace only what they may."""

import errno
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self

from evlive.errors import EvliveError
from evlive.files.manifest import write_manifest
from evlive.files.moves import Fingerprint, Move, fingerprint, move_all, move_to_free_name
from evlive.files.shadow_copy import behind_shadow_copy, files_under
from evlive.files.signals import uninterrupted
from evlive.files.staging import locked, place_of

# Given an output's path, names the files that an earlier run can be shown to have written.
Earlier = Callable[[Path], Iterable[Path]]

NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def _nothing(_: Path) -> Iterable[Path]:
    return ()


class Output(ABC):
    """Entering takes the lock and makes every check, so enter before the long work.

    Write to `partial`. Leaving puts that in place; leaving by an exception discards it.

    Only this class decides what may be replaced. That takes `overwrite`, and then it is
    - the files that `earlier` shows to be evlive's own, and
    - the file at `path`, if the user `named` it and it is not in an input's folder,
    but never an input.
    """

    partial: Path
    _home: Path  # the folder that the files go to

    def __init__(
        self,
        path: Path,
        overwrite: bool = False,
        inputs: Iterable[Path] = (),
        earlier: Earlier = _nothing,
        *,
        named: bool = True,
        manifest: str | None = None,
    ) -> None:
        """A folder's `manifest` is the file that gets its `provenance` and the checksums."""
        self.path = path
        self.provenance: dict[str, Any] = {}
        self.published = False
        self._overwrite = overwrite
        self._inputs = list(inputs)
        self._earlier = earlier
        self._named = named
        self._manifest = manifest
        self._old: dict[Path, Fingerprint | None] = {}
        self._is_foreign = False  # whether `path` is a file that evlive did not write

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._stack.enter_context(self._claimed())
        return self

    def __exit__(self, *failure: object) -> None:
        self._stack.__exit__(*failure)  # type: ignore[arg-type]

    def part(self, name: str) -> Path:
        """Where to write a file of this name: in an output folder, or beside an output file."""
        if self._is_users(self._home / name):
            raise self._in_the_way(self._home / name)
        path = self._new / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def spare(self, inputs: Iterable[Path]) -> None:
        """Refuse to go on if one of these, or a file of theirs, would be replaced."""
        if not (self._old or self._place.exists()):
            return
        identities = {_identity(path) for path in inputs if path.exists()}
        for path in self._place, *self._old:
            if path.exists() and _identity(path) in identities:
                raise EvliveError(
                    f"{self._as_typed(path)} is an input, and is never replaced; "
                    "choose another output"
                )
        if self._is_foreign:
            typed = Path(os.path.normpath(self.path.absolute()))  # it may lead through a link
            for folder in (*typed.parents, *self._place.parents):
                if folder.exists() and _identity(folder) in identities:
                    raise EvliveError(
                        f"{self.path} is part of the input {folder.name}, and is never replaced; "
                        "choose another output"
                    )

    def publish(self) -> None:
        """Put the output in place now, and keep the lock. An open file can go on growing."""
        if self.published:
            return
        if self._old:  # a power cut must not take both
            for path in files_under(self._new):
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        with uninterrupted():
            try:
                self._swap()
            except FileExistsError as error:
                raise EvliveError(
                    f"{self._as_typed(Path(error.filename))} was saved by something else "
                    f"meanwhile, and is kept; the output is in {self._as_typed(self._set_aside())}"
                ) from error
            self.published = True

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        with locked(self.path) as self._staging:
            self._place = place_of(self.path)
            self._new = self._staging / "new"
            try:
                self._new.mkdir()
                self._prepare()
                self._check()
                yield
                if self._manifest:
                    write_manifest(self._new, self._manifest, self.provenance)
                self.publish()
            except KeyboardInterrupt as stop:
                stop.add_note(self._state())
                raise
            except OSError as error:
                if not self._is_about_output(error):
                    raise
                raise EvliveError(
                    f"cannot write {self.path} ({error.strerror}); {self._state()}"
                ) from error

    def _check(self) -> None:
        self.spare(self._inputs)
        if self._is_foreign and not self._named:
            raise self._in_the_way(self._place)
        if self._old and not self._overwrite:
            raise EvliveError(
                f"{self._as_typed(next(iter(self._old)))} exists; "
                "choose another output, or pass --overwrite"
            )
        if self._manifest:
            self.part(self._manifest)  # a clash shows before the work

    def _in_the_way(self, path: Path) -> EvliveError:
        return EvliveError(
            f"{self._as_typed(path)} is in the way, and is not as an earlier run of this command "
            "left it; move it, or choose another output"
        )

    def _note_old(self, paths: Iterable[Path]) -> None:
        """A table of contents may be damaged or foreign, so it counts only within its folder."""
        for path in paths:
            inside = path.is_relative_to(self._home) and path.parent.resolve() == path.parent
            if inside and (path.is_symlink() or path.is_file()):
                self._old[path] = fingerprint(path)

    def _is_users(self, path: Path) -> bool:
        return fingerprint(path) not in (None, self._old.get(path))

    def _arrivals(self) -> list[Path]:
        """The new files' names. Raises if another file has taken one of them."""
        names = [path.relative_to(self._new) for path in files_under(self._new)]
        for name in names:
            if self._is_users(self._home / name):
                raise FileExistsError(errno.EEXIST, "File exists", str(self._home / name))
        return names

    def _departures(self) -> list[Path]:
        """The earlier files that nobody has changed since the start."""
        return [path for path, was in self._old.items() if fingerprint(path) == was]

    def _moves(self, leaving: list[Path], arriving: list[Path], home: Path) -> list[Move]:
        out = [
            (home / path.relative_to(self._home), self._staging / "old" / str(number))
            for number, path in enumerate(leaving)
        ]
        return out + [(self._new / name, home / name) for name in arriving]

    def _is_about_output(self, error: OSError) -> bool:
        if error.filename is None:
            return error.errno in NO_ROOM
        path = Path(os.fsdecode(error.filename))
        return path.is_relative_to(self._staging) or path == self._place or path in self._old

    def _state(self) -> str:
        if self.published:
            return f"{self.path} holds what was written"
        return f"{self.path} is as it was" if self._old else f"nothing was saved as {self.path}"

    def _as_typed(self, path: Path) -> Path:
        typed_home = self.path if self._home == self._place else self.path.parent
        return typed_home / path.relative_to(self._home) if self._home in path.parents else path

    @abstractmethod
    def _prepare(self) -> None: ...

    @abstractmethod
    def _swap(self) -> None: ...

    @abstractmethod
    def _set_aside(self) -> Path:
        """Save the work under a free name."""


class OutputFile(Output):
    """One file, and companions beside it."""

    def _prepare(self) -> None:
        if self.path.exists() and not self.path.is_file():
            kind = "a folder" if self.path.is_dir() else "not an ordinary file"
            raise EvliveError(f"{self.path} is {kind}; choose another name")
        self._home = self._place.parent
        self.partial = self._new / self._place.name
        earlier = list(self._earlier(self._place))
        self._note_old([self._place, *earlier])
        self._is_foreign = self._place in self._old and self._place not in earlier

    def _swap(self) -> None:
        own = Path(self._place.name)
        arriving = [*(name for name in self._arrivals() if name != own), own]
        leaving = self._departures()
        if replaces := self._place in leaving:
            leaving.remove(self._place)
            with suppress(OSError):  # not every disk has permissions
                shutil.copymode(self._place, self.partial)
        move_all(self._moves(leaving, arriving, self._home), self._staging, replaces)

    def _set_aside(self) -> Path:
        alone = files_under(self._new) == [self.partial]
        place = unused_name(self._place if alone else self._place.with_suffix(""))
        move_to_free_name(self.partial if alone else self._new, place)
        return place


class OutputFolder(Output):
    """It may share its folder with other files. `overwrite` lets it replace the `earlier` ones.

    `earlier` names the table of contents first. Such a table is also written last, as it stands
    nearest to the top and is the newest there.
    """

    def _prepare(self) -> None:
        if fingerprint(self.path) and not self.path.is_dir():
            raise EvliveError(f"{self.path} is a file, not a folder; choose another name")
        self._home = self._place
        self.partial = self._new
        if self._place.is_dir():
            self._note_old(self._earlier(self._place))

    def _swap(self) -> None:
        if not self._place.is_dir():
            move_to_free_name(self._new, self._place)
            return
        arriving = sorted(self._arrivals(), key=self._lateness)
        leaving = self._departures()
        if not arriving:
            return
        with behind_shadow_copy(self._place, set(leaving), self._new, self._staging) as home:
            move_all(self._moves(leaving, arriving, home), self._staging)
        for folder in sorted({each for path in leaving for each in path.parents}, reverse=True):
            if self._place in folder.parents:
                with suppress(OSError):  # fails, as it should, unless the folder is now empty
                    folder.rmdir()

    def _lateness(self, name: Path) -> tuple[int, int]:
        return -len(name.parts), (self._new / name).lstat().st_mtime_ns

    def _set_aside(self) -> Path:
        inside = self._staging.parent == self._place
        place = unused_name(self._place / "output" if inside else self._place)
        move_to_free_name(self._new, place)
        return place


def write_file(
    path: Path, content: bytes | str, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """A whole file at once. Text is written as UTF-8."""
    with OutputFile(path, overwrite, inputs) as output:
        output.partial.write_bytes(content.encode() if isinstance(content, str) else content)


def unused_name(path: Path) -> Path:
    """The first of desk.png, desk-2.png, desk-3.png and so on that is free."""
    names = (
        path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1)
    )
    return next(name for name in names if not fingerprint(name))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
