"""Finds the recordings to measure, and their ground truth."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import cv2

from evlive.errors import EvliveError
from evlive.export.comparison import clip_name
from evlive.images import pictures_in, read_picture
from evlive.packets import Array, Frame
from evlive.recordings.formats import find_recordings
from trainer.simulate import ground_truth_folder


@dataclass(frozen=True)
class Clip:
    name: str
    path: Path
    ground_truth: list[Path]  # an image for each frame, or none

    @property
    def group(self) -> str:
        return PurePosixPath(self.name).parent.name

    def ground_truth_of(self, frame: Frame, scale: int) -> Array:
        """A finer image is reduced by area."""
        path = self.ground_truth[frame.number]
        image = read_picture(path, colour=False)
        width, height = (scale * side for side in frame.size)
        if image.shape[0] * width != image.shape[1] * height:
            raise EvliveError(f"{path} has another shape than its frame, so it cannot be compared")
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def find_clips(paths: Sequence[Path]) -> list[Clip]:
    """Return the recordings at or under some paths, each once."""
    found = {each.resolve(): each for path in paths for each in _recordings_at(path)}
    clips: dict[str, Clip] = {}
    for place, path in found.items():
        name = clip_name(path)
        name = Path(os.path.relpath(place)).as_posix() if name in clips or not name else name
        folder = ground_truth_folder(path.absolute())
        clips[name] = Clip(name, path, pictures_in(folder) if folder.is_dir() else [])
    return list(clips.values())


def _recordings_at(path: Path) -> list[Path]:
    if not path.exists():
        raise EvliveError(f"{path} does not exist; check the name")
    return (find_recordings(path) if path.is_dir() else []) or [path]
