"""Where an export goes. It is written under another name, and gets its own only when whole."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from evlive.errors import EvliveError

PNG = "png"
FORMATS = PNG, "mp4", "mkv", "aedat4"
# Whoever types one of these wants a file, not a folder of that name.
OTHER_FILES = {
    ".avi",
    ".mov",
    ".webm",
    ".gif",
    ".png",
    ".jpg",
    ".jpeg",
    ".tif",
    ".tiff",
    ".aedat",
    ".h5",
    ".bag",
    ".npy",
}
TIMESTAMPS = "timestamps.csv"
INTRINSICS = {"intrinsics.json": "dv", "cameras.txt": "colmap"}
FRAME_FILE = re.compile(r"\d{6,}\.png")
STAGE = ".evlive-partial"


@dataclass(frozen=True)
class Target:
    path: Path
    format: str

    @classmethod
    def named(cls, path: Path) -> "Target":
        suffix = path.suffix.lower()
        if path.is_dir():
            return cls(path, PNG)
        if suffix in OTHER_FILES:
            raise EvliveError(
                f"cannot export to {suffix}; name an .mp4, .mkv or .aedat4 file, "
                "or a folder for PNGs"
            )
        return cls(path, suffix[1:] if suffix[1:] in FORMATS else PNG)

    @property
    def is_done(self) -> bool:
        return (self.path / TIMESTAMPS if self.format == PNG else self.path).is_file()

    def beside(self, name: str) -> Path:
        """Where a file that accompanies the images goes."""
        return (
            self.path / name
            if self.format == PNG
            else self.path.with_name(f"{self.path.name}.{name}")
        )

    def check(self, inputs: Sequence[Path], overwrite: bool) -> None:
        if self.format == PNG and self.path.exists() and not self.path.is_dir():
            raise EvliveError(
                f"{self.path} is a file, so it cannot be the folder for PNGs; choose another name"
            )
        if self.format != PNG and self.path.is_dir():
            raise EvliveError(f"{self.path} is a folder; choose another name")
        taken = self._earlier_files()
        protected = {_identity(each) for each in inputs if each.exists()}
        for path in taken:
            if _identity(path) in protected:
                raise EvliveError(
                    f"{path} is an input, and is never replaced; choose another output"
                )
        if taken and not overwrite:
            raise EvliveError(f"{taken[0]} exists; choose another output, or pass --overwrite")

    def _earlier_files(self) -> list[Path]:
        """The files that this export would replace. The one that marks it as done comes first."""
        own = [
            self.path / TIMESTAMPS if self.format == PNG else self.path,
            *map(self.beside, INTRINSICS),
        ]
        if self.format == PNG and self.path.is_dir():
            own += sorted(path for path in self.path.iterdir() if FRAME_FILE.fullmatch(path.name))
        return [path for path in own if path.exists()]

    @contextmanager
    def staged(self) -> Iterator["Target"]:
        """Yield a target to write instead, whose files replace an earlier export's at the end."""
        home = self.path if self.format == PNG else self.path.parent
        stage = home / (STAGE if self.format == PNG else f".{self.path.name}{STAGE}")
        is_new = not home.exists()
        shutil.rmtree(stage, ignore_errors=True)  # left by a kill
        stage.mkdir(parents=True)
        try:
            yield Target(stage if self.format == PNG else stage / self.path.name, self.format)
            marker = TIMESTAMPS if self.format == PNG else self.path.name
            for path in self._earlier_files():
                if path != self.path:  # a single file is replaced in one step
                    path.unlink()
            for path in sorted(stage.iterdir(), key=lambda path: path.name == marker):
                path.replace(home / path.name)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
            if is_new:
                with suppress(OSError):  # fails, as it should, unless the folder stayed empty
                    home.rmdir()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def targets_in(folder: Path, inputs: Sequence[Path], format_name: str) -> list[Target]:
    """One target for each input. Inputs of the same name are told apart by their folders' names."""
    if folder.suffix.lower()[1:] in FORMATS and not folder.is_dir():
        raise EvliveError(
            f"several inputs need a folder as the output, not {folder}; "
            f"add --format {folder.suffix[1:]}"
        )
    stems = Counter(path.stem.lower() for path in inputs)
    names = [
        path.stem if stems[path.stem.lower()] == 1 else f"{path.resolve().parent.name}-{path.stem}"
        for path in inputs
    ]
    for name, count in Counter(map(str.lower, names)).items():
        if count > 1:
            raise EvliveError(
                f"{count} inputs would all be exported as {name}; rename them or export them apart"
            )
    return [
        Target(folder / (name if format_name == PNG else f"{name}.{format_name}"), format_name)
        for name in names
    ]
