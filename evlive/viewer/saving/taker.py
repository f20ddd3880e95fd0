"""Records the camera's raw data, whatever the view does."""

from evlive.cameras.capture import Capture
from evlive.cameras.recorder import Recorder
from evlive.viewer.inbox import Inbox
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.saving.names import Names


class Taker:
    def __init__(self, pipeline: Pipeline, inbox: Inbox, names: Names) -> None:
        self._pipeline = pipeline
        self._inbox = inbox
        self._names = names
        self._capture: Capture | None = None
        self.recorder: Recorder | None = None

    def toggle(self) -> None:
        with self._inbox.guarded():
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
        self._inbox.tell(summary)
        return summary

    def _start(self) -> None:
        camera, capture = self._pipeline.camera, self._pipeline.capture
        if camera and capture:
            self.recorder = Recorder(self._names.for_take(), camera.info)
            self._capture = capture
            capture.record_to(self.recorder)
            self._inbox.tell(f"Recording to {self.recorder.path}")
