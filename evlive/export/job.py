"""One recording to one target, for the command line and the viewer alike."""

import json
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.config import MAX_FPS, MIN_FPS
from evlive.engine.engine import DEFAULT_OPTIONS, EngineOptions
from evlive.engine.methods.base import Method
from evlive.errors import EvliveError, Report, once, quiet
from evlive.export.backlog import Backlog
from evlive.export.imu import ImuFeed, accelerometer_gain, check_imu_clock, with_gain
from evlive.export.intrinsics import Intrinsics
from evlive.export.layout import Layout
from evlive.export.originals import ConvertedPackets, Originals, StoredPackets, lasting_corrections
from evlive.export.provenance import (
    Provenance,
    describe_measurements,
    describe_method,
    describe_settings,
    differences,
)
from evlive.export.sinks.aedat4 import PROVENANCE_KEY, AedatCopy
from evlive.export.sinks.base import Sink
from evlive.export.sinks.euroc import EurocFolder
from evlive.export.sinks.mcap import RosBag
from evlive.export.sinks.pngs import PngFolder
from evlive.export.sinks.video import Pace, Video
from evlive.export.sinks.y4m import Y4mStream
from evlive.export.targets import AEDAT4, EUROC, MCAP, MKV, PNG, VIDEOS, Target
from evlive.files.outputs import Output
from evlive.packets import IMU, Array, Frame, Result
from evlive.playback import labelled, play, settled_timing
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.writer import AedatWriter
from evlive.recordings.recording import Recording

SMOOTH_FPS = 30  # at which a slowed video plays

Steps = Generator[None, None, None]


def fps_for(fps: float | None, slow: float) -> float | None:
    """The rate to interpolate to. Slowing down alone picks the one that plays smoothly."""
    if fps is not None or slow == 1:
        return fps
    if not MIN_FPS <= SMOOTH_FPS * slow <= MAX_FPS:
        raise EvliveError(
            f"--slow {slow:g} needs {SMOOTH_FPS * slow:g} frames a second, and the range is "
            f"{MIN_FPS} to {MAX_FPS}; give --fps too"
        )
    return SMOOTH_FPS * slow


class Timeline:
    """Time that only goes forward: the camera's clock, continued across its resets."""

    def __init__(self, recording: Recording, numbers: range) -> None:
        self._recording = recording
        self._numbers = numbers
        stamps_us = recording.frames["first_us"][numbers.start : numbers.stop]
        positions_us = recording.positions_us[numbers.start : numbers.stop]
        self.longest_step_us = int(np.diff(positions_us).max(initial=0))
        self.span_us = int(positions_us[-1] - positions_us[0])
        self._shifts_us = max(stamps_us[0], 0) + positions_us - positions_us[0] - stamps_us
        self._last_us = -1

    @property
    def is_shifted(self) -> bool:
        return bool(self._shifts_us.any())

    def placed(self, result: Result) -> Result:
        """Takes the results in their order."""
        shift_us = int(self._shifts_us[result.original.number - self._numbers.start])
        self._last_us = max(result.time_us + shift_us, self._last_us + 1)
        return replace(result, time_us=self._last_us)

    def imu_batches(self, report: Report, known_shift_us: int = 0) -> Iterator[Array]:
        check_imu_clock(self._recording, known_shift_us, report)
        gain = accelerometer_gain(self._recording, report)
        resets = np.flatnonzero(np.diff(self._shifts_us)) + 1
        for first, stop in pairwise([0, *resets.tolist(), len(self._numbers)]):
            for readings in self._recording.readings(self._numbers[first:stop], report):
                if readings.records.dtype == IMU:
                    batch = with_gain(readings.records, gain)
                    batch["timestamp"] += self._shifts_us[first]
                    yield batch


@dataclass
class Job(ABC):
    recording: Recording
    numbers: range
    target: Target
    options: EngineOptions = DEFAULT_OPTIONS
    _: KW_ONLY
    overwrite: bool = False
    inputs: tuple[Path, ...] = ()  # files that must not be replaced, besides the recording's
    written: int = field(default=0, init=False)

    @property
    def total(self) -> int:
        """About how many images it will write."""
        return len(self.numbers)

    @property
    def summary(self) -> str:
        return f"wrote {self.written} frame{'s' * (self.written != 1)} to {self.target}"

    @property
    def settings(self) -> Provenance:
        """All of its provenance that is known without measuring."""
        described = describe_settings(self.options.config, self.recording)
        return described | {"range": {"first": self.numbers.start, "count": len(self.numbers)}}

    @cached_property
    def provenance(self) -> Provenance:
        """It is taken before the writing, so that input files which change later do not count."""
        return self.settings | {"measured": self._measured()}

    def differences(self, recorded: Provenance) -> list[str]:
        """Name the settings by which its output would differ from an earlier one."""
        return differences(recorded, self.settings, self.options.config, self._measured)

    def _measured(self) -> Provenance:
        return describe_measurements(self.recording, self.options)

    def run(self, report: Report = quiet) -> Steps:
        """Yields after each image. Closing the iterator early cancels, and leaves nothing."""
        with self.target.output(self.overwrite, self.inputs) as output:
            yield from self.fill(output, report)

    def fill(self, output: Output, report: Report = quiet) -> Steps:
        """The same, for a caller that has claimed the target's output already."""
        output.spare(self.recording.paths)
        yield from self._counted(self._write(output, report))
        output.provenance = self.provenance

    def _counted(self, steps: Steps) -> Steps:
        with closing(steps):
            for _ in steps:
                self.written += 1
                yield
        if not self.written:
            raise self._all_damaged()

    def _all_damaged(self) -> EvliveError:
        return EvliveError(f"every frame of {self.recording.info.label} in that range is damaged")

    def _converted(self, report: Report) -> Originals:
        settled = settled_timing(self.recording, self.options.timing)
        timing = lasting_corrections(self.options.timing, settled)
        if corrections := timing.describe():
            report(f"put right in the copy: {', '.join(corrections)}")
        return ConvertedPackets(self.recording, self.numbers, timing, report)

    @abstractmethod
    def _write(self, output: Output, report: Report) -> Steps: ...


@dataclass
class ConversionJob(Job):
    """A plain .aedat4 file, with nothing super-resolved."""

    def _write(self, output: Output, report: Report) -> Steps:
        report = labelled(report, self.recording)
        for notice in self.recording.notices:
            report(notice.text)
        originals = self._converted(report)
        if lens := self.options.calibration.lens:
            Intrinsics(output, self.target.companion_prefix).write(lens)
        first, *others = originals.streams
        noted = replace(first, notes={PROVENANCE_KEY: ("string", json.dumps(self.provenance))})
        with AedatWriter(output.partial, [noted, *others], originals.compression) as writer:
            for _ in originals.copy_to(writer):
                yield


@dataclass
class ExportJob(Job):
    _: KW_ONLY
    method: Method
    layout: Layout = Layout()  # noqa: RUF009 (it is frozen)
    slow: float = 1  # a video is this many times as long; other formats keep the true times

    def __post_init__(self) -> None:
        config = self.options.config
        config = replace(config, fps=fps_for(config.fps, self.slow))
        self.options = replace(self.options, config=config)
        self.layout.check(self.recording.first_frame_size)

    @property
    def total(self) -> int:
        fps = self.options.config.fps
        return int(self._timeline.span_us * fps / 1e6) + 1 if fps else len(self.numbers)

    @property
    def summary(self) -> str:
        method = self.method
        how = filter(None, [f"{method.name} on {method.backend}", method.why_this_backend])
        return f"{super().summary} ({'; '.join(how)})"

    @property
    def settings(self) -> Provenance:
        is_video = self.target.format in VIDEOS
        layout = self.layout.to_json() | {"slow": self.slow if is_video else 1}
        return super().settings | {"method": describe_method(self.method), "layout": layout}

    def stream(self, pipe: BinaryIO, report: Report = quiet) -> Steps:
        """Write Y4M in place of the target."""
        results = play(self.recording, self.method, self.options, self.numbers, report)
        pace = self._pace()
        sink = Y4mStream(pipe, 1e6 / (pace.usual_step_us * pace.slow))
        return self._counted(self._deliver(results, sink, set()))

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.recording, self.numbers)

    def _write(self, output: Output, report: Report) -> Steps:
        report = once(report)  # a copy reads the recording again, and meets the same damage
        results = play(self.recording, self.method, self.options, self.numbers, report)
        report = labelled(report, self.recording)
        intrinsics = self._intrinsics(output, report)
        lenses: set[Lens | None] = set()
        yield from self._deliver(results, self._sink(output, report), lenses)
        if intrinsics and len(lenses) > 1:
            report("no intrinsics are written, as the frames' crop changes")
        elif intrinsics and (lens := lenses.pop()):
            intrinsics.write(lens)

    def _deliver(self, results: Iterator[Result], sink: Sink, lenses: set[Lens | None]) -> Steps:
        """The network runs here, while another thread lays out and writes the picture before."""

        def write(result: Result) -> None:
            result = self.layout.applied(result, self.options.calibration)
            lenses.add(self._lens_of(result.original))
            sink.write(result)

        with sink, closing(Backlog()) as backlog:
            result = None
            for result in results:
                backlog.add(write, self._stamped(result))
                yield
            backlog.finish()
            if result is None:
                raise self._all_damaged()

    def _stamped(self, result: Result) -> Result:
        if self.options.config.fps:
            result = replace(result, exposure_us=0)  # so that the timestamps are evenly spaced too
        return result if self.target.format in (PNG, AEDAT4) else self._timeline.placed(result)

    def _lens_of(self, frame: Frame) -> Lens | None:
        if self.layout.left:
            return None
        return self.options.calibration.lens_of_output(frame, self.method.scale)

    def _intrinsics(self, output: Output, report: Report) -> Intrinsics | None:
        if self.options.calibration.lens is None:
            return None
        if self.layout.left:
            report("no intrinsics are written, as side-by-side images have none")
        elif self.target.format not in (MCAP, EUROC):  # which hold their own
            return Intrinsics(output, self.target.companion_prefix)
        return None

    def _sink(self, output: Output, report: Report) -> Sink:
        kind = self.target.format
        identity, provenance = self.method.identity, json.dumps(self.provenance)
        if kind == PNG:
            return PngFolder(output)
        if kind == AEDAT4:
            source, scale = self.recording.info, self.method.scale
            originals = self._originals(report)
            return AedatCopy(
                output.partial, originals, source, scale, self.layout.panes, identity, provenance
            )
        if kind in VIDEOS:
            return Video(output.partial, kind == MKV, self._pace(), identity, provenance, report)
        if self._timeline.is_shifted:
            report("the clock steps back or starts below 0, so times are shifted to keep rising")
        if kind == MCAP:
            imu = ImuFeed(self._timeline.imu_batches, report)
            return RosBag(output.partial, imu, self._lens_of, identity, provenance)
        calibration = self.options.calibration
        shift_us = calibration.lens.imu_shift_us if calibration.lens else 0
        imu = ImuFeed(partial(self._timeline.imu_batches, known_shift_us=shift_us), report)
        return EurocFolder(output, imu, self._lens_of, calibration, identity, report)

    def _originals(self, report: Report) -> Originals:
        if isinstance(self.recording.reader, AedatFile):
            return StoredPackets(self.recording.reader, self.recording, self.numbers)
        return self._converted(report)

    def _pace(self) -> Pace:
        fps = self.options.config.fps
        step_us = 1e6 / fps if fps else self.recording.interval_us
        return Pace(step_us, self._timeline.longest_step_us + step_us, self.slow)
