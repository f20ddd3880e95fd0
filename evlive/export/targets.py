"""Where an export goes, and in which format."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.export.provenance import Provenance
    from evlive.files.outputs import Output

PNG, EUROC, MP4, MKV, AEDAT4, MCAP = "png", "euroc", "mp4", "mkv", "aedat4", "mcap"
FOLDERS = PNG, EUROC
VIDEOS = MP4, MKV
FORMATS = PNG, *VIDEOS, AEDAT4, MCAP, EUROC
FILE_SUFFIXES = tuple(f".{name}" for name in FORMATS if name not in FOLDERS)
# Whoever types such an ending wants a file. The ends of run-0.5 and 2026.03.14 are none.
SUFFIX = re.compile(r"\.(?!\d+$)\w+", re.IGNORECASE)


@dataclass(frozen=True)
class Target:
    path: Path
    format: str
    is_derived: bool = False  # evlive chose the name, so the user never agreed to lose that file

    @classmethod
    def named(cls, name: Path | str, folder_format: str = PNG) -> "Target":
        """A name that ends in a slash is a folder, whatever else it looks like."""
        path = Path(name)
        suffix = Path(path.name.rstrip(". ")).suffix.lower()
        if path.is_dir() or str(name).endswith("/") or not SUFFIX.fullmatch(suffix):
            return cls(path, folder_format)
        if path.suffix.lower() not in FILE_SUFFIXES:
            raise EvliveError(
                f"cannot export to {path.name}; name a file that ends in "
                f"{', '.join(FILE_SUFFIXES[:-1])} or {FILE_SUFFIXES[-1]}, "
                "or end the name in / for a folder"
            )
        return cls(path, suffix[1:])

    def __str__(self) -> str:
        return "standard output" if self is STANDARD_OUTPUT else str(self.path)

    @property
    def is_folder(self) -> bool:
        return self.format in FOLDERS

    @property
    def companion_prefix(self) -> str:
        return "" if self.is_folder else f"{self.path.name}."

    @property
    def is_done(self) -> bool:
        if not self.is_folder:
            return self.path.is_file()
        _, table = self._folder_files
        return (self.path / table).is_file() and bool(self.provenance or self._earlier(self.path))

    @property
    def provenance(self) -> "Provenance | None":
        """Of the export that is there."""
        from evlive.export.provenance import read_provenance

        return read_provenance(self.path / self._folder_files[0] if self.is_folder else self.path)

    def output(self, overwrite: bool = False, inputs: Iterable[Path] = ()) -> "Output":
        from evlive.files import OutputFile, OutputFolder

        if self.is_folder:
            manifest, _ = self._folder_files
            return OutputFolder(self.path, overwrite, inputs, self._earlier, manifest=manifest)
        return OutputFile(self.path, overwrite, inputs, self._earlier, named=not self.is_derived)

    @property
    def _folder_files(self) -> tuple[str, str]:
        """The manifest, and the table of the images."""
        from evlive.export.sinks import euroc, pngs
        from evlive.files.manifest import MANIFEST

        if self.format == EUROC:
            return euroc.EUROC_MANIFEST, euroc.CAMERA_TABLE
        return MANIFEST, pngs.TABLE

    def _earlier(self, place: Path) -> list[Path]:
        from evlive.export.intrinsics import earlier_intrinsics
        from evlive.export.provenance import own_output
        from evlive.export.sinks.euroc import earlier_euroc
        from evlive.export.sinks.pngs import earlier_pngs

        if self.is_folder:
            return earlier_euroc(place) if self.format == EUROC else earlier_pngs(place)
        return own_output(place) + earlier_intrinsics(place.parent, self.companion_prefix)


STANDARD_OUTPUT = Target(Path("-"), "y4m")


def targets_in(folder: Path, inputs: Sequence[Path], format_name: str) -> list[Target]:
    """One target for each input. Inputs of the same name get their folders' names in front."""
    names = [path.resolve().name if path.is_dir() else path.stem for path in inputs]
    parents = [list(path.resolve().parent.parts[1:]) for path in inputs]
    wanted = names
    for depth in range(max(map(len, parents)) + 1):
        uses = Counter(map(str.lower, names))
        if len(uses) == len(names):
            suffix = "" if format_name in FOLDERS else f".{format_name}"
            return [Target(folder / (name + suffix), format_name, True) for name in names]
        names = [
            f"{above.pop()}-{name}" if uses[name.lower()] > 1 and above else name
            for name, above in zip(names, parents, strict=True)
        ]
        wanted = wanted if depth else names
    clash, count = uses.most_common(1)[0]
    name = wanted[[each.lower() for each in names].index(clash)]
    raise EvliveError(
        f"{count} inputs would all be exported as {name}; rename them or export them apart"
    )


def recordings_for(folder: Path, inputs: Sequence[Path]) -> list[Path]:
    """Replace each folder by the recordings in it. Exports are none, nor copies in `folder`."""
    from evlive.export.provenance import read_provenance
    from evlive.recordings.formats import find_recordings

    def is_export(path: Path) -> bool:
        provenance = read_provenance(path) or {}
        is_in_output = path.parent.resolve() == folder.resolve()
        return "method" in provenance or (is_in_output and bool(provenance))

    found: list[Path] = []
    for path in inputs:
        found += (find_recordings(path, is_export) if path.is_dir() else []) or [path]
    return found
