"""Where an export goes, and in which format."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.errors import EvliveError

if TYPE_CHECKING:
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

    @property
    def is_folder(self) -> bool:
        return self.format in FOLDERS

    @property
    def companion_prefix(self) -> str:
        return "" if self.is_folder else f"{self.path.name}."

    @property
    def is_done(self) -> bool:
        return bool(self._earlier(self.path)) if self.is_folder else self.path.is_file()

    def output(self, overwrite: bool = False, inputs: Iterable[Path] = ()) -> "Output":
        from evlive.files import OutputFile, OutputFolder

        if self.is_folder:
            return OutputFolder(
                self.path, overwrite, inputs, self._earlier, manifest=self._manifest
            )
        return OutputFile(self.path, overwrite, inputs, self._earlier)

    @property
    def _manifest(self) -> str:
        from evlive.export.sinks.euroc import EUROC_MANIFEST
        from evlive.files.manifest import MANIFEST

        return EUROC_MANIFEST if self.format == EUROC else MANIFEST

    def _earlier(self, place: Path) -> list[Path]:
        from evlive.export.intrinsics import earlier_intrinsics
        from evlive.export.sinks.euroc import earlier_euroc
        from evlive.export.sinks.pngs import earlier_pngs

        if self.is_folder:
            return earlier_euroc(place) if self.format == EUROC else earlier_pngs(place)
        return earlier_intrinsics(place.parent, self.companion_prefix)


def targets_in(folder: Path, inputs: Sequence[Path], format_name: str) -> list[Target]:
    """One target for each input. Inputs of the same name are told apart by their folders' names."""
    stems = [path.resolve().name if path.is_dir() else path.stem for path in inputs]
    uses = Counter(map(str.lower, stems))
    names = [
        stem if uses[stem.lower()] == 1 else f"{path.resolve().parent.name}-{stem}"
        for path, stem in zip(inputs, stems, strict=True)
    ]
    for name, count in Counter(map(str.lower, names)).items():
        if count > 1:
            raise EvliveError(
                f"{count} inputs would all be exported as {name}; rename them or export them apart"
            )
    suffix = "" if format_name in FOLDERS else f".{format_name}"
    return [Target(folder / (name + suffix), format_name) for name in names]
