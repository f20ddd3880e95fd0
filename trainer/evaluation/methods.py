"""Where the pictures come from: a model that runs here, or another method's folder."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.base import Method
from evlive.errors import EvliveError
from evlive.export.provenance import Provenance, describe_method, exports_of
from evlive.images import grey
from evlive.models.architectures import NETWORKS
from evlive.models.card import CARD
from evlive.models.catalogue import BASELINES
from evlive.packets import Array, Frame, Size
from evlive.playback import timed_packets
from evlive.recordings.recording import Recording
from trainer.data.library import pictures_in, read_picture
from trainer.evaluation.clips import Subject

BUILT_IN = *NETWORKS, *BASELINES


@dataclass(frozen=True)
class Showing:
    """The frames of an open recording that every method is given."""

    subject: Subject
    recording: Recording
    numbers: range
    options: EngineOptions


class Candidate(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def identity(self) -> str: ...

    @property
    def provenance(self) -> Provenance: ...

    def check(self, subject: Subject, recording: Recording) -> None:
        """Refuse now what would fail later."""

    def pictures(self, showing: Showing) -> Iterator[tuple[Frame, Array]]:
        """Yield each frame with its enlarged, grey picture."""


@dataclass(frozen=True)
class RunModel:
    name: str
    method: Method

    @property
    def identity(self) -> str:
        return self.method.identity

    @property
    def provenance(self) -> Provenance:
        return describe_method(self.method)

    def check(self, subject: Subject, recording: Recording) -> None:
        pass

    def pictures(self, showing: Showing) -> Iterator[tuple[Frame, Array]]:
        options = showing.options
        packets = timed_packets(showing.recording, options.timing, 0, showing.numbers.stop)
        given = (
            each
            for each in packets
            if not isinstance(each, Frame) or each.number in showing.numbers
        )
        for result in Engine(showing.recording.info.size, self.method, options).run(given):
            yield result.original, grey(result.image)


@dataclass(frozen=True)
class PictureFolder:
    """A picture for each frame, in a folder named after each clip."""

    name: str
    folder: Path
    scale: int
    serves_one: bool  # then the pictures may lie in the folder itself

    @property
    def identity(self) -> str:
        return f"the pictures in {self.folder.resolve().name}"

    @property
    def provenance(self) -> Provenance:
        return {"identity": self.identity}

    def check(self, subject: Subject, recording: Recording) -> None:
        self._read(self._files(subject, recording)[0], recording.first_frame_size)

    def pictures(self, showing: Showing) -> Iterator[tuple[Frame, Array]]:
        files = self._files(showing.subject, showing.recording)
        for frame in showing.recording.frames_at(showing.numbers):
            yield frame, self._read(files[frame.number], frame.size)

    def with_own_scale(self, subject: Subject, recording: Recording) -> "PictureFolder":
        width = read_picture(self._files(subject, recording)[0], colour=False).shape[1]
        return replace(self, scale=max(round(width / recording.first_frame_size[0]), 2))

    def _files(self, subject: Subject, recording: Recording) -> list[Path]:
        named = Path(subject.name.lstrip("/"))
        places = [self.folder / named, self.folder / named.name] + [self.folder] * self.serves_one
        places[2:2] = exports_of(recording, self.folder)
        files = next(filter(None, (pictures_in(each) for each in places if each.is_dir())), None)
        if files is None:
            raise EvliveError(
                f"{self.folder} is no model's folder, and has no pictures of {subject.name}; "
                f"they belong in {places[1]}"
            )
        if len(files) != recording.frame_count:
            raise EvliveError(
                f"{files[0].parent} has {len(files)} pictures, but {subject.name} has "
                f"{recording.frame_count} frames; give one for each"
            )
        return files

    def _read(self, path: Path, frame_size: Size) -> Array:
        picture = read_picture(path, colour=False)
        width, height = (self.scale * side for side in frame_size)
        if picture.shape != (height, width):
            raise EvliveError(
                f"{path} is {picture.shape[1]}x{picture.shape[0]}, but x{self.scale} of its frame "
                f"is {width}x{height}; all methods need the same --scale"
            )
        return picture


def holds_pictures(typed: str) -> bool:
    """Whether --model names another method's folder."""
    return typed not in BUILT_IN and Path(typed).is_dir() and not (Path(typed) / CARD).exists()


def short_names(typed: Sequence[str]) -> dict[str, str]:
    """Name each folder by its last part, unless that would be mistaken for another row."""
    last = {each: each if each in BUILT_IN else Path(each).resolve().name for each in typed}
    taken = [*last.values(), "model", "truth"]
    return {
        each: name if each in BUILT_IN or taken.count(name) == 1 else f"{os.path.relpath(each)}/"
        for each, name in last.items()
    }
