"""One recording to one target."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from evlive.engine.engine import DEFAULT_OPTIONS, EngineOptions
from evlive.engine.painters.base import Painter
from evlive.errors import EvliveError, Report, quiet
from evlive.export.aedat_sink import AedatCopy
from evlive.export.sinks import PngFolder, Sink, Video
from evlive.export.targets import INTRINSICS, PNG, Target
from evlive.images import enlarged
from evlive.packets import Array, Frame, Result
from evlive.playback import play
from evlive.recordings.recording import Recording


@dataclass(frozen=True)
class ExportJob:
    recording: Recording
    numbers: range
    target: Target
    painter: Painter
    options: EngineOptions = DEFAULT_OPTIONS
    side_by_side: bool = False

    def run(self, report: Report = quiet) -> Generator[None, None, None]:
        """Yields after each frame.

        Closing the iterator early cancels, and leaves nothing behind.
        """
        frames = play(self.recording, self.painter, self.options, self.numbers, report)
        with self.target.staged() as stage:
            sink, last = self._sink(stage), None
            try:
                for last in frames:
                    sink.write(self._laid_out(last), last.original)
                    yield
            except BaseException:
                with suppress(Exception):  # the first failure is the one to tell
                    sink.close()
                raise
            sink.close()
            if last is None:
                raise EvliveError(
                    f"every frame of {self.recording.info.label} in that range is damaged"
                )
            self._write_intrinsics(stage, last.original, report)

    def _sink(self, stage: Target) -> Sink:
        recording, painter = self.recording, self.painter
        if stage.format == PNG:
            return PngFolder(stage.path)
        if stage.format == "aedat4":
            return AedatCopy(
                stage.path,
                recording,
                self.numbers,
                painter.scale,
                1 + self.side_by_side,
                painter.identity,
            )
        return Video(
            stage.path,
            stage.format,
            recording.positions_us,
            recording.interval_us,
            f"evlive {painter.identity}",
        )

    def _laid_out(self, result: Result) -> Array:
        if not self.side_by_side:
            return result.image
        pixels = enlarged(result.original.image, self.painter.scale, cv2.INTER_NEAREST)
        return np.hstack(
            [
                self.options.calibration.rectified(pixels, result.original, cv2.INTER_NEAREST),
                result.image,
            ]
        )

    def _write_intrinsics(self, stage: Target, frame: Frame, report: Report) -> None:
        lens = self.options.calibration.lens_of_output(frame, self.painter.scale)
        if lens and self.side_by_side:
            report("no intrinsics are written, as side-by-side images have none")
        elif lens:
            from evlive.calibration_files.writing import FORMATS

            for name, format_name in INTRINSICS.items():
                stage.beside(name).write_text(FORMATS[format_name](lens), "utf-8")
