"""The photos, videos and frame sequences under some folders."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2

from evlive.errors import EvliveError
from evlive.images import PICTURES, read_picture
from evlive.packets import Array

VIDEOS = {".mp4", ".mkv", ".avi", ".mov", ".webm"}
# REDS, GoPro and Vimeo-90K number their frames in these ways; cameras name photos otherwise.
FRAME_NAME = re.compile(r"(?:im|frame_?)?(\d+)")
HELD_BACK = 12  # one in this many is for validation
RUN_FRAMES = 48  # footage is decoded in runs of this length
MAX_FOOTAGE_SIDE = 540  # of the shorter side; reducing video also hides its compression


@dataclass(frozen=True)
class Footage:
    """A video file, or the pictures of a sequence."""

    files: tuple[Path, ...]
    length: int

    def run(self, first: int, count: int, colour: bool) -> list[Array]:
        if len(self.files) > 1:
            return [read_picture(path, colour) for path in self.files[first : first + count]]
        video, frames = cv2.VideoCapture(str(self.files[0])), list[Array]()
        video.set(cv2.CAP_PROP_POS_FRAMES, first)
        while len(frames) < count and (frame := video.read()[1]) is not None:
            frames.append(frame if colour else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
        if not frames:
            raise EvliveError(f"{self.files[0]} cannot be decoded at frame {first}; remove it")
        return frames


@dataclass(frozen=True)
class Library:
    photos: tuple[Path, ...]
    footage: tuple[Footage, ...]

    @classmethod
    def scan(cls, folders: Sequence[Path]) -> "Library":
        photos: list[Path] = []
        footage: list[Footage] = []
        for top in folders:
            if not top.is_dir():
                raise EvliveError(
                    f"{top} is not a folder; --data takes folders of photos or videos"
                )
            for folder, _, names in sorted(os.walk(top, followlinks=True)):
                files = [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
                footage += [open_video(path) for path in files if path.suffix.lower() in VIDEOS]
                pictures = [path for path in files if path.suffix.lower() in PICTURES]
                if sequence := as_sequence(pictures):
                    footage.append(sequence)
                else:
                    photos += pictures
        if not photos and not footage:
            raise EvliveError(f"no photos or videos under {', '.join(map(str, folders))}")
        return cls(tuple(photos), tuple(footage))

    def contents(self) -> list[tuple[str, int]]:
        """Return names and sizes, which stay the same when the folders are moved."""
        files = [*self.photos, *(each.files[0] for each in self.footage)]
        return [(path.name, path.stat().st_size) for path in files]

    def split(self) -> tuple["Library", "Library"]:
        """Return the parts for training and for validation, which share no file."""
        photos, footage = (
            part[-1::-HELD_BACK] if len(part) > 1 else () for part in (self.photos, self.footage)
        )
        held = {*photos, *footage}
        if not held:
            raise EvliveError("training needs at least two photos or two videos: one is held back")
        training = Library(
            tuple(each for each in self.photos if each not in held),
            tuple(each for each in self.footage if each not in held),
        )
        return training, Library(photos, footage)  # type: ignore[arg-type]


def open_video(path: Path) -> Footage:
    length = int(cv2.VideoCapture(str(path)).get(cv2.CAP_PROP_FRAME_COUNT))
    if length < 2:
        raise EvliveError(f"{path} is not a video of two frames or more")
    return Footage((path,), length)


def as_sequence(pictures: Sequence[Path]) -> Footage | None:
    """Numbered pictures are footage if they have one size and each resembles the next."""
    numbers = [FRAME_NAME.fullmatch(path.stem) for path in pictures]
    if len(pictures) < 3 or not all(numbers):
        return None
    ordered = [
        path for _, path in sorted(zip((int(n[1]) for n in numbers if n), pictures, strict=True))
    ]
    if len(ordered) > 7:  # Vimeo-90K has 90,000 folders of seven, too many to open
        first, second = (read_picture(path, False) for path in ordered[:2])
        if first.shape != second.shape:
            return None
        small = [
            cv2.resize(each, (16, 16), interpolation=cv2.INTER_AREA) for each in (first, second)
        ]
        if cv2.matchTemplate(small[0], small[1], cv2.TM_CCOEFF_NORMED).item() < 0.7:
            return None
    return Footage(tuple(ordered), len(ordered))


@lru_cache(maxsize=256)
def cached_photo(path: Path, colour: bool = False) -> Array:
    return _at_most(read_picture(path, colour), 1200)


@lru_cache(maxsize=40)
def cached_run(footage: Footage, index: int) -> list[Array]:
    frames = footage.run(index * RUN_FRAMES, RUN_FRAMES, colour=False)
    return [_at_most(frame, MAX_FOOTAGE_SIDE) for frame in frames]


def _at_most(picture: Array, side: int) -> Array:
    zoom = side / min(picture.shape[:2])
    return picture if zoom >= 1 else cv2.resize(picture, None, None, zoom, zoom, cv2.INTER_AREA)
