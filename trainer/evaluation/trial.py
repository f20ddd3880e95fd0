"""Puts every method through every recording."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from evlive.config import Config
from evlive.engine.engine import EngineOptions
from evlive.errors import EvliveError, Report
from evlive.export.provenance import Provenance, describe_measurements
from evlive.packets import Size
from evlive.playback import labelled, settled_timing
from evlive.recordings.recording import Recording
from trainer.data.library import read_picture
from trainer.evaluation import scoring
from trainer.evaluation.clips import Subject
from trainer.evaluation.methods import Candidate, Showing

TRUTH = "truth"
MIN_SIDE = 32  # of a picture: the border and SSIM's window need that


@dataclass(frozen=True)
class Outcome:
    subject: Subject
    frame_size: Size
    scores: dict[str, scoring.Score]  # by the methods' names, and TRUTH if there is one
    measured: Provenance


@dataclass(frozen=True)
class Trial:
    methods: Sequence[Candidate]
    scale: int
    open_recording: Callable[[Path], Recording]
    config: Config
    with_lpips: bool = False
    every: int = 1  # only these frames are given, as in a busy viewer
    frame_limit: int | None = None

    def run(self, subjects: Sequence[Subject], report: Report) -> Iterator[Outcome]:
        """Everything is checked before the long work starts."""
        fit = [each for each in subjects if self._is_fit(each, report)]
        if not fit:
            raise EvliveError("no clip has a truth as fine as this scale; try --scale 2")
        needs_lpips = self.with_lpips and any(each.truths for each in fit)
        lpips = scoring.pretrained_lpips() if needs_lpips else None
        for subject in tqdm(fit, unit="clip", leave=False, disable=None):
            with self.open_recording(subject.path) as recording:
                showing = self._showing(subject, recording, labelled(report, recording))
                scores = self._scores(showing, lpips)
                measured = describe_measurements(recording, showing.options)
                yield Outcome(subject, recording.first_frame_size, scores, measured)

    def _is_fit(self, subject: Subject, report: Report) -> bool:
        with self.open_recording(subject.path) as recording:
            if min(recording.first_frame_size) * self.scale < MIN_SIDE:
                raise EvliveError(f"the frames of {subject.path} are too small to measure")
            if subject.truths:
                if len(subject.truths) != recording.frame_count:
                    raise EvliveError(
                        f"{subject.path} has {recording.frame_count} frames, "
                        f"but its truth has {len(subject.truths)}"
                    )
                width = read_picture(subject.truths[0], colour=False).shape[1]
                if width < self.scale * recording.first_frame_size[0]:
                    report(f"{subject.name} is left out: its truth is coarser than x{self.scale}")
                    return False
            for method in self.methods:
                method.check(subject, recording)
        return True

    def _showing(self, subject: Subject, recording: Recording, report: Report) -> Showing:
        for notice in recording.notices:
            report(notice.text)
        numbers = range(recording.frame_count)[: self.frame_limit : self.every]
        options = EngineOptions.of(self.config, recording.info, report)
        timing = settled_timing(recording, options.timing, report)
        return Showing(subject, recording, numbers, replace(options, timing=timing))

    def _scores(self, showing: Showing, lpips: scoring.Distance | None) -> dict[str, scoring.Score]:
        pictures = {method.name: method.pictures(showing) for method in self.methods}
        if not showing.subject.truths:
            return {
                name: scoring.score_without_truth(each, showing, self.scale)
                for name, each in pictures.items()
            }
        return {
            name: scoring.score_against_truth(each, showing, self.scale, lpips)
            for name, each in pictures.items()
        } | {TRUTH: scoring.score_truth(showing, self.scale)}
