"""An export on its own thread, with its own file handle and model, so that viewing goes on."""

from collections import deque
from contextlib import closing
from dataclasses import dataclass
from threading import Thread

from evlive.engine.engine import EngineOptions
from evlive.engine.methods.loading import load_compared
from evlive.errors import one_line
from evlive.export.layout import Layout
from evlive.export.targets import Target
from evlive.playback import open_recording
from evlive.recordings.recording import Recording
from evlive.viewer.request import RenderRequest
from evlive.viewer.worker.renderer import config_for


@dataclass(frozen=True)
class ExportOrder:
    request: RenderRequest
    model: str
    numbers: range
    target: Target
    layout: Layout
    slow: float = 1
    overwrite: bool = False


class Exporter:
    def __init__(self, order: ExportOrder) -> None:
        self._order = order
        self.done = 0
        self.total = len(order.numbers)
        self.cancelled = False
        self.messages: deque[str] = deque()  # as the command line tells them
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
            origin = self._order.request.origin
            assert origin and origin.path
            with open_recording(origin.path, self._order.request.config) as recording:
                self._export(recording)
        except Exception as error:  # a thread has nobody to raise to
            self.failure = one_line(error)

    def _export(self, recording: Recording) -> None:
        from evlive.export.job import ExportJob  # its formats' libraries would slow the start

        order = self._order
        config = config_for(order.model, order.request)
        method = load_compared(config)
        options = EngineOptions.of(config, recording.info)
        job = ExportJob(
            recording,
            order.numbers,
            order.target,
            options,
            method=method,
            layout=order.layout,
            slow=order.slow,
            overwrite=order.overwrite,
            inputs=config.calibration,
        )
        self.total = job.total
        with closing(job.run(self.messages.append)) as steps:
            for _ in steps:
                self.done += 1
                if self.cancelled:
                    return
        self.summary = job.summary
