"""Records the camera's raw data, whatever the view does."""

from functools import partial

from evlive.cameras.capture import Capture
from evlive.cameras.recorder import Recorder
from evlive.errors import EvliveError
from evlive.viewer.messages import Message, MessageLog
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.saving.names import Names
from evlive.viewer.sources import Sources


class RecordControl:
    def __init__(
        self, pipeline: Pipeline, messages: MessageLog, names: Names, sources: Sources
    ) -> None:
        self._pipeline = pipeline
        self._messages = messages
        self._names = names
        self._sources = sources
        self._capture: Capture | None = None
        self._announcement: Message | None = None
        self._finishing: list[Recorder] = []  # stopped, and still writing what was queued
        self.recorder: Recorder | None = None

    @property
    def is_finishing(self) -> bool:
        return bool(self._finishing)

    def toggle(self) -> None:
        with self._messages.guarded():
            self._stop() if self.recorder else self._start()

    def poll(self) -> None:
        """A recording ends with its camera, and fails with either thread."""
        if self.recorder and self._capture and (self.recorder.failure or self._capture.ended):
            self._stop()
        for recorder in [each for each in self._finishing if each.is_finished]:
            self._finishing.remove(recorder)
            with self._messages.guarded():
                choices = {"Open it": partial(self._sources.open, recorder.path)}
                self._messages.report(recorder.finish(), "news", dict(choices))

    def finish(self) -> str | EvliveError:
        """Wait until all is written, and return the summaries, or the failure of a recording."""
        self._stop()
        summaries, failure = [], None
        while self._finishing:
            try:
                summaries.append(self._finishing.pop(0).finish())
            except EvliveError as error:
                failure = error
        return failure or "; ".join(summaries)

    def _start(self) -> None:
        camera, capture = self._pipeline.camera, self._pipeline.capture
        if camera and capture:
            self.recorder = Recorder(self._names.for_take(), camera.info)
            self._capture = capture
            capture.record_to(self.recorder)
            self._announcement = self._messages.report(f"Recording to {self.recorder.path}")

    def _stop(self) -> None:
        """It does not wait, since a slow disk may need seconds for what is queued."""
        if self.recorder and self._capture:
            self._capture.record_to(None)
            self.recorder.stop()
            self._finishing.append(self.recorder)
            self._messages.dismiss(self._announcement)
        self.recorder = self._capture = None
