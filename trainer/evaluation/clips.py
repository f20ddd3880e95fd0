"""Finds the recordings to measure, and their truths."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from evlive.errors import EvliveError
from evlive.recordings.formats import find_recordings
from trainer.data.library import pictures_in
from trainer.simulate import truth_folder


@dataclass(frozen=True)
class Subject:
    name: str  # GROUP/CLIP for GROUP/CLIP/recording.aedat4, else the file's
    path: Path
    truths: list[Path]  # one for each frame, or none

    @property
    def group(self) -> str:
        return PurePosixPath(self.name).parent.name


def find_subjects(paths: Sequence[Path]) -> list[Subject]:
    """Return the recordings at or under some paths, each once."""
    found = {each.resolve(): each for path in paths for each in _recordings_at(path)}
    subjects: dict[str, Subject] = {}
    for place, path in found.items():
        name = "/".join(place.parts[1:-1][-2:]) if path.stem == "recording" else place.stem
        name = Path(os.path.relpath(place)).as_posix() if name in subjects or not name else name
        truths = truth_folder(path.absolute())
        subjects[name] = Subject(name, path, pictures_in(truths) if truths.is_dir() else [])
    return list(subjects.values())


def _recordings_at(path: Path) -> list[Path]:
    if not path.exists():
        raise EvliveError(f"{path} does not exist; check the name")
    return (find_recordings(path) if path.is_dir() else []) or [path]
