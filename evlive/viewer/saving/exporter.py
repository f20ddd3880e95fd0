"""An export on its own thread, with its own file handle and model, so that viewing goes on."""

from collections import deque
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

from evlive.config import Config
from evlive.engine.engine import EngineOptions
from evlive.engine.methods.loading import load_method
from evlive.errors import one_line
from evlive.export.layout import Layout
from evlive.export.targets import Target
from evlive.playback import open_recording
from evlive.recordings.recording import Recording


@dataclass(frozen=True)
class ExportOrder:
    recording: Path
    config: Config
    numbers: range
    target: Target
    layout: Layout
    slow: float = 1
    overwrite: bool = False
    plain: bool = False  # only convert


class Exporter:
    def __init__(self, order: ExportOrder) -> None:
        self._order = order
        self.done = 0
        self.total = len(order.numbers)
        self.cancelled = False
        self.messages: deque[str] = deque()  # as the command line reports them
        self.summary: str | None = None
        self.failure: str | None = None
        self._thread = Thread(target=self._run, name="evlive-export")
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def wait(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        try:
            with open_recording(self._order.recording, self._order.config) as recording:
                self._export(recording)
        except Exception as error:  # a thread has nobody to raise to
            self.failure = one_line(error)

    def _export(self, recording: Recording) -> None:
        from evlive.export import job as jobs  # its formats' libraries would slow the start

        order, config = self._order, self._order.config
        options = EngineOptions.of(config, recording.info)
        what = recording, order.numbers, order.target, options
        job: jobs.Job
        if order.plain:
            job = jobs.ConversionJob(*what)
        else:
            method = load_method(config)
            job = jobs.ExportJob(*what, method=method, layout=order.layout, slow=order.slow)
        job.overwrite, job.inputs = order.overwrite, config.calibration
        self.total = job.total
        with closing(job.run(self.messages.append)) as steps:
            for _ in steps:
                self.done += 1
                if self.cancelled:
                    return
        self.summary = job.summary
