"""What a user asked to export, carried out on any recording: for the command line and the API."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from evlive.config import Config
from evlive.engine.engine import EngineOptions
from evlive.engine.methods.base import Method
from evlive.engine.methods.loading import load_method
from evlive.errors import EvliveError, Report, quiet
from evlive.export.job import ConversionJob, ExportJob, Job, Steps
from evlive.export.layout import Layout, fitted_levels
from evlive.export.targets import Target
from evlive.files.outputs import Output
from evlive.playback import open_recording
from evlive.recordings.cache import Progress
from evlive.recordings.recording import Recording

# Passes a job's steps on. It may show them, or raise to cancel.
Watcher = Callable[[Job, Steps], Iterable[None]]


@dataclass(frozen=True)
class ExportRequest:
    config: Config
    layout: Layout = Layout()  # noqa: RUF009 (it is frozen)
    fits_levels: bool = False  # to each recording
    slow: float = 1
    plain: bool = False
    overwrite: bool = False
    inputs: tuple[Path, ...] = ()  # all the recordings of a batch


class Exporter:
    """It loads the method once, on first use. Each export returns a line that sums it up."""

    def __init__(
        self,
        request: ExportRequest,
        report: Report = quiet,
        watch: Watcher = lambda _, steps: steps,
        progress: Progress | None = None,
    ) -> None:
        self.request = request
        self.report = report
        self._watch = watch
        self._progress = progress
        self._inputs = {path.resolve() for path in request.inputs}

    @cached_property
    def _method(self) -> Method:
        return load_method(self.request.config, self.report)

    def load(self) -> None:
        """Fail now if the method cannot run."""
        if not self.request.plain:
            self._method  # noqa: B018

    def claim(self, target: Target, *recordings: Path) -> Output:
        request = self.request
        inputs = *recordings, *request.inputs, *request.config.calibration
        return target.output(request.overwrite, inputs)

    def export(self, path: Path, target: Target) -> str:
        with self.claim(target, path) as output:
            return self.fill(output, path, target)

    def export_unless_done(self, path: Path, target: Target) -> str:
        """An output that was made in another way is neither skipped nor replaced."""
        is_input = target.path.resolve() in self._inputs or target.path.resolve() == path.resolve()
        if self.request.overwrite or is_input or not target.is_done:
            return self.export(path, target)
        recorded = target.provenance or {}
        if "config" not in recorded:
            return f"{target.path} is there already, and does not say how it was made; skipped"
        with self._open(path) as recording:
            differences = self._job(recording, target, quiet).differences(recorded)
        if differences:
            raise EvliveError(
                f"{target.path} was made with other settings: {', '.join(differences)}; "
                "pass --overwrite, or choose another output"
            )
        return f"{target.path} is there already; skipped"

    def fill(self, output: Output, path: Path, target: Target) -> str:
        with self._open(path) as recording:
            job = self._job(recording, target, self.report)
            return self._run(job, job.fill(output, self.report))

    def stream(self, path: Path, target: Target) -> str:
        """Write Y4M to standard output. What a user's method prints goes to standard error."""
        with redirect_stdout(sys.stderr), self._open(path) as recording:
            job = self._job(recording, target, self.report)
            assert isinstance(job, ExportJob)
            return self._run(job, job.stream(os.fdopen(1, "wb", closefd=False), self.report))

    def _open(self, path: Path) -> Recording:
        return open_recording(path, self.request.config, self._progress)

    def _run(self, job: Job, steps: Steps) -> str:
        with closing(steps):
            for _ in self._watch(job, steps):
                pass
        return job.summary

    def _job(self, recording: Recording, target: Target, report: Report) -> Job:
        request = self.request
        numbers = recording.frames_between(request.config.start, request.config.duration)
        options = EngineOptions.of(request.config, recording.info, report)
        if request.plain:
            return ConversionJob(recording, numbers, target, options)
        layout = request.layout
        if request.fits_levels:
            layout = replace(layout, levels=fitted_levels(recording, numbers, report))
        return ExportJob(
            recording,
            numbers,
            target,
            options,
            method=self._method,
            layout=layout,
            slow=request.slow,
        )
