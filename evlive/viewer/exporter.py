"""An export on its own thread, with its own file handle and network, so that viewing goes on."""

from contextlib import closing
from pathlib import Path
from threading import Thread

from evlive.calibration_files.use import CalibrationRequest
from evlive.engine.engine import EngineOptions
from evlive.engine.painters.loading import ModelRequest, load_painter
from evlive.errors import one_line
from evlive.export.job import ExportJob
from evlive.export.targets import Target
from evlive.recordings.recording import Recording


class Exporter:
    def __init__(
        self,
        path: Path,
        camera: str | None,
        numbers: range,
        target: Target,
        request: ModelRequest,
        calibration: CalibrationRequest,
    ) -> None:
        self.target, self.done, self.total, self.cancelled = target, 0, len(numbers), False
        self.failure: str | None = None
        arguments = path, camera, numbers, request, calibration
        self._thread = Thread(target=self._run, args=arguments, name="evlive-export")
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def wait(self) -> None:
        self._thread.join()

    def _run(
        self,
        path: Path,
        camera: str | None,
        numbers: range,
        request: ModelRequest,
        calibration: CalibrationRequest,
    ) -> None:
        try:
            with Recording(path, camera) as recording:
                job = ExportJob(
                    recording,
                    numbers,
                    self.target,
                    load_painter(request),
                    EngineOptions(calibration.load(recording.info)),
                    overwrite=self.target.path.is_file(),
                    inputs=calibration.files,
                )
                with closing(job.run()) as steps:
                    for _ in steps:
                        self.done += 1
                        if self.cancelled:
                            return
            self.cancelled = False  # it came too late
        except Exception as error:  # a thread has nobody to raise to
            self.failure = one_line(error)
