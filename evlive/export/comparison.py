"""The methods that `figure` and `evaluate` compare: models, and images made by other programs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evlive.config import Config, split_model
from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.base import Method
from evlive.engine.methods.function import names_function
from evlive.engine.methods.loading import check_support, load_compared
from evlive.errors import EvliveError, Report, quiet
from evlive.export.provenance import Provenance, describe_method, exports_of
from evlive.figures.labels import RAW, title_of
from evlive.images import pictures_in, read_picture
from evlive.models.architectures import NETWORKS
from evlive.models.card import CARD, digest
from evlive.models.catalogue import BASELINES
from evlive.packets import Array, Frame, Packet
from evlive.playback import play, timed_packets
from evlive.recordings.recording import Recording

BUILT_IN = RAW, *NETWORKS, *BASELINES
RESERVED_NAMES = "model", "truth"  # keys of scores.json


@dataclass(frozen=True)
class Input:
    """What every method is given: some frames of an open recording."""

    name: str
    recording: Recording
    numbers: range
    options: EngineOptions  # with the timing settled
    report: Report = quiet
    is_alone: bool = True  # no other recording is compared


class Candidate(ABC):
    """One row of a table, or one panel of a figure."""

    name: str
    title: str
    identity: str

    @property
    def provenance(self) -> Provenance:
        return {"identity": self.identity}

    def check(self, given: Input, scale: int) -> None:  # noqa: B027
        """Refuse now what would fail later."""

    @abstractmethod
    def images(self, given: Input) -> Iterator[tuple[Frame, Array]]:
        """Yield each undamaged frame with its enlarged image."""


class ModelCandidate(Candidate):
    def __init__(self, name: str, method: Method, config: Config) -> None:
        self.name = name
        self.title = title_of(name, not config.use_events)
        self.identity = method.identity
        self.method = method
        self._config = config.limited_to(method.supports)

    @property
    def provenance(self) -> Provenance:
        return describe_method(self.method) | {"config": self._config.to_json()}

    def images(self, given: Input) -> Iterator[tuple[Frame, Array]]:
        """They are those of a whole export, unless the numbers skip frames."""
        if given.numbers.step == 1:
            options = replace(given.options, config=self._config)
            results = play(given.recording, self.method, options, given.numbers, given.report)
        else:
            engine, packets = self.start(given)
            results = engine.run(packets)
        return ((each.original, each.image) for each in results)

    def start(self, given: Input) -> tuple[Engine, Iterator[Packet]]:
        """Return an engine, and the given frames with all events, also those of skipped frames."""
        recording, numbers = given.recording, given.numbers
        packets = timed_packets(recording, given.options.timing, numbers.start, numbers.stop)
        engine = Engine(
            recording.info.size, self.method, replace(given.options, config=self._config)
        )
        return engine, (p for p in packets if not isinstance(p, Frame) or p.number in numbers)


class StoredCandidate(Candidate):
    """A folder with an image for each frame or, in a figure, the image of its one frame."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.title = name if path.is_dir() else path.stem
        self.identity = f"the pictures in {path.resolve().name}"
        self._path = path

    @property
    def provenance(self) -> Provenance:
        return super().provenance if self._path.is_dir() else {"sha256": digest(self._path)}

    def own_scale(self, given: Input) -> int:
        width = read_picture(self._files(given)[0]).shape[1]
        return round(width / given.recording.first_frame_size[0])

    def check(self, given: Input, scale: int) -> None:
        path = self._files(given)[0]
        height, width = read_picture(path).shape[:2]
        wanted = tuple(scale * side for side in given.recording.first_frame_size)
        if (width, height) != wanted:
            raise EvliveError(
                f"{path} is {width}x{height}, but x{scale} of its frame is "
                f"{wanted[0]}x{wanted[1]}; all methods need the same --scale"
            )

    def images(self, given: Input) -> Iterator[tuple[Frame, Array]]:
        files = self._files(given)
        scale = None
        for frame in given.recording.frames_at(given.numbers):
            image = read_picture(path := files[frame.number])
            width, height = frame.size
            scale = scale or image.shape[1] // width
            if image.shape[:2] != (scale * height, scale * width):
                raise EvliveError(
                    f"{path} is {image.shape[1]}x{image.shape[0]}, which is not "
                    f"{scale or 1} times the frame's {width}x{height}"
                )
            yield frame, image

    def _files(self, given: Input) -> list[Path]:
        """Return one for each frame of the recording."""
        folder, recording = self._path, given.recording
        if not folder.is_dir():
            return [folder] * recording.frame_count
        clip = Path(given.name)
        places = [folder / clip, *exports_of(recording, folder), folder / clip.name]
        places += [folder] * given.is_alone
        files = next(filter(None, (pictures_in(each) for each in places if each.is_dir())), None)
        if files is None:
            raise EvliveError(
                f"{folder} is no model's folder, and has no pictures of {given.name}; "
                f"they belong in {folder / clip.name}"
            )
        if len(files) != recording.frame_count:
            raise EvliveError(
                f"{files[0].parent} has {len(files)} pictures, but {given.name} has "
                f"{recording.frame_count} frames; give one for each"
            )
        return files


def clip_name(path: Path) -> str:
    """Return GROUP/CLIP for GROUP/CLIP/recording.aedat4, and for any other file its stem."""
    place = path.resolve()
    return "/".join(place.parts[1:-1][-2:]) if path.stem == "recording" else place.stem


def is_stored(typed: str) -> bool:
    """Whether --model names images, and not something to run."""
    path = Path(typed)
    is_folder = typed not in BUILT_IN and path.is_dir() and not (path / CARD).exists()
    return is_folder or typed.lower().endswith(".png")


def load_candidate(typed: str, name: str, config: Config, report: Report) -> Candidate:
    """A suffix such as `:two-way` must suit its own model. The options in `config` need not."""
    if is_stored(typed):
        return StoredCandidate(name, Path(typed))
    own = config.for_model(typed)
    method = load_compared(own, report)
    check_support(Config(typed), [method])
    if "size" in split_model(typed)[1] and (
        own.model in BASELINES or names_function(str(own.model))
    ):
        raise EvliveError(f"{own.model} has no sizes, so there is no {typed}")
    return ModelCandidate(name, method, own)


def check_options(config: Config, candidates: Sequence[Candidate]) -> None:
    """Refuse an option that would change none of the rows."""
    check_support(config, [each.method for each in candidates if isinstance(each, ModelCandidate)])


def row_names(typed: Sequence[str]) -> dict[str, str]:
    """Name each path by its last part, unless that would be mistaken for another row."""
    built_in = {each for each in typed if split_model(each)[0] in BUILT_IN}
    last = {each: each if each in built_in else Path(os.path.abspath(each)).name for each in typed}  # noqa: PTH100 (a link keeps its own name)
    taken = [*last.values(), *RESERVED_NAMES]
    return {
        each: name if each in built_in or taken.count(name) == 1 else _relative(each)
        for each, name in last.items()
    }


def _relative(typed: str) -> str:
    return Path(os.path.relpath(typed)).as_posix() + "/" * Path(typed).is_dir()
