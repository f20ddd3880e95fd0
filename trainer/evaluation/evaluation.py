"""Puts every method through every recording."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tqdm import tqdm

from evlive.config import Config, split_model
from evlive.engine.engine import DEFAULT_OPTIONS, EngineOptions
from evlive.engine.methods.bicubic import BicubicMethod
from evlive.errors import EvliveError, Report, once
from evlive.export import comparison
from evlive.export.comparison import Candidate, Input, ModelCandidate, StoredCandidate
from evlive.export.provenance import Provenance, describe_measurements
from evlive.images import read_picture
from evlive.models.catalogue import BICUBIC, DEFAULT_SCALE
from evlive.packets import Size
from evlive.playback import labelled, open_recording, settled_timing
from trainer.evaluation import scoring
from trainer.evaluation.clips import Clip
from trainer.evaluation.withholding import score_withheld

GROUND_TRUTH = "truth"  # the name of its row
MIN_SIDE = 32  # of an image: the border and SSIM's window need that


@dataclass(frozen=True)
class Sampling:
    """What is measured."""

    every: int = 1  # only every Nth frame is given, as in a busy viewer
    frames: int | None = None
    lpips: bool = True
    withhold: int | None = None  # every Nth frame is also left out, and interpolated


@dataclass(frozen=True)
class Outcome:
    clip: Clip
    frame_size: Size
    scores: dict[str, scoring.Score]  # by the methods' names, and GROUND_TRUTH if there is one
    measured: Provenance


class Evaluation:
    def __init__(
        self,
        clips: Sequence[Clip],
        models: Sequence[str],
        config: Config,
        sampling: Sampling,
        report: Report,
    ) -> None:
        """Load the models in the order typed, with bicubic, all at one scale."""
        self._clips = clips
        self._config = config
        self._sampling = sampling
        self._report = report
        names = comparison.row_names([*models, BICUBIC])
        self._scale = config.scale
        # A folder brings its own scale, which the others then follow.
        is_path = {each: split_model(each)[0] not in comparison.BUILT_IN for each in names}
        order = sorted(names, key=lambda each: (not is_path[each], ".py:" in each, each == BICUBIC))
        loaded = {typed: self._load(typed, names[typed]) for typed in order}
        self.candidates = [loaded[typed] for typed in names]
        comparison.check_options(config, self.candidates)

    @property
    def scale(self) -> int:
        return self._scale or DEFAULT_SCALE

    def _load(self, typed: str, name: str) -> Candidate:
        if typed == BICUBIC:  # at any scale that a folder may have
            return ModelCandidate(name, BicubicMethod(self.scale), self._config.for_model(typed))
        config = (
            self._config
            if comparison.is_stored(typed)
            else replace(self._config, scale=self._scale)
        )
        if typed.lower().endswith(".png"):
            raise EvliveError(f"{typed} is one picture; name the folder with one for each frame")
        candidate = comparison.load_candidate(typed, name, config, self._report)
        if isinstance(candidate, ModelCandidate):
            self._scale = candidate.method.scale
        elif isinstance(candidate, StoredCandidate) and not self._scale:
            with self._opened(self._clips[0]) as given:
                self._scale = max(candidate.own_scale(given), 2)
        return candidate

    def run(self) -> Iterator[Outcome]:
        """Everything is checked before the long work starts."""
        usable = list(filter(self._is_usable, self._clips))
        if not usable:
            raise EvliveError("no clip has ground truth as fine as this scale; try --scale 2")
        needs_lpips = self._sampling.lpips and any(each.ground_truth for each in usable)
        lpips = scoring.pretrained_lpips() if needs_lpips else None
        for clip in tqdm(usable, unit="clip", leave=False, disable=None):
            with self._opened(clip) as given:
                yield self._outcome(clip, self._settled(given), lpips)

    @contextmanager
    def _opened(self, clip: Clip) -> Iterator[Input]:
        sampling, is_alone = self._sampling, len(self._clips) == 1
        with open_recording(clip.path, self._config) as recording:
            numbers = range(recording.frame_count)[: sampling.frames : sampling.every]
            yield Input(
                clip.name, recording, numbers, DEFAULT_OPTIONS, once(self._report), is_alone
            )

    def _settled(self, given: Input) -> Input:
        recording = given.recording
        report = labelled(given.report, recording)
        for notice in recording.notices:
            report(notice.text)
        options = EngineOptions.of(self._config, recording.info, report)
        timing = settled_timing(recording, options.timing, report)
        return replace(given, options=replace(options, timing=timing))

    def _is_usable(self, clip: Clip) -> bool:
        with self._opened(clip) as given:
            recording = given.recording
            EngineOptions.of(self._config, recording.info)  # the calibration must suit it
            if min(recording.first_frame_size) * self.scale < MIN_SIDE:
                raise EvliveError(f"the frames of {clip.path} are too small to measure")
            if clip.ground_truth:
                if len(clip.ground_truth) != recording.frame_count:
                    raise EvliveError(
                        f"{clip.path} has {recording.frame_count} frames, "
                        f"but its ground truth has {len(clip.ground_truth)}"
                    )
                width = read_picture(clip.ground_truth[0]).shape[1]
                if width < self.scale * recording.first_frame_size[0]:
                    self._report(
                        f"{clip.name} is left out: its ground truth is coarser than x{self.scale}"
                    )
                    return False
            for candidate in self.candidates:
                candidate.check(given, self.scale)
        return True

    def _outcome(self, clip: Clip, given: Input, lpips: scoring.Distance | None) -> Outcome:
        scores = {}
        for candidate in self.candidates:
            images = candidate.images(given)
            if clip.ground_truth:
                score = scoring.score_with_reference(images, clip, given, self.scale, lpips)
            else:
                score = scoring.score_without_reference(images, given, self.scale)
            if (period := self._sampling.withhold) and isinstance(candidate, ModelCandidate):
                score.figures.update(score_withheld(candidate, given, period))
            scores[candidate.name] = score
        if clip.ground_truth:
            scores[GROUND_TRUTH] = scoring.score_ground_truth(clip, given, self.scale)
        measured = describe_measurements(given.recording, given.options)
        return Outcome(clip, given.recording.first_frame_size, scores, measured)
