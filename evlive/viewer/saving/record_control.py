"""Records the camera's raw data, whatever the view does."""

from evlive.cameras.capture import Capture
from evlive.cameras.recorder import Recorder
from evlive.viewer.messages import MessageLog
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.saving.names import Names


class RecordControl:
    def __init__(self, pipeline: Pipeline, messages: MessageLog, names: Names) -> None:
        self._pipeline = pipeline
        self._messages = messages
        self._names = names
        self._capture: Capture | None = None
        self.recorder: Recorder | None = None

    def toggle(self) -> None:
        with self._messages.guarded():
            self.finish() if self.recorder else self._start()

    def poll(self) -> None:
        """A recording ends with its camera, and fails with either thread."""
        if self.recorder and self._capture and (self.recorder.failure or self._capture.ended):
            self.toggle()

    def finish(self) -> str:
        """Returns what it told. Raises if the recording is not whole."""
        recorder, capture = self.recorder, self._capture
        self.recorder = self._capture = None
        if not (recorder and capture):
            return ""
        capture.record_to(None)
        summary = recorder.finish()
        self._messages.report(summary)
        return summary

    def _start(self) -> None:
        camera, capture = self._pipeline.camera, self._pipeline.capture
        if camera and capture:
            self.recorder = Recorder(self._names.for_take(), camera.info)
            self._capture = capture
            capture.record_to(self.recorder)
            self._messages.report(f"Recording to {self.recorder.path}")
