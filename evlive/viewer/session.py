"""The viewer's state, and everything that a user can do to it. It lives on the window's thread."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evlive.calibration_files.sensor import is_sensor_file
from evlive.cameras.base import LiveSource
from evlive.cameras.camera import Camera
from evlive.cameras.davis import plugged_in
from evlive.cameras.settings import CameraSettings
from evlive.errors import EvliveError, one_line
from evlive.recordings.choice import SeveralCamerasError
from evlive.recordings.recording import Recording
from evlive.source import Source
from evlive.viewer.messages import Origin, Shown, Wish
from evlive.viewer.saving import Saving
from evlive.viewer.statistics import Statistics
from evlive.viewer.views import View, exposure_advice
from evlive.viewer.worker import Worker

NO_FRAMES_SECONDS = 2.0
SPEEDS = 0.1, 0.25, 0.5, 1.0, 2.0, 4.0


@dataclass(frozen=True)
class Message:
    text: str
    is_error: bool = False
    cameras: tuple[str, ...] = ()  # of a stereo file, to choose from
    path: Path | None = None


class Session:
    def __init__(self, wish: Wish) -> None:
        self.wish = wish
        self._working = replace(wish, origin=None)  # the last wish that gave a picture
        self.shown: Shown | None = None
        self.message: Message | None = None
        self.marks: tuple[int | None, int | None] = None, None
        self.ready_at: float | None = None  # when the first back end was ready
        self.statistics, self.saving, self._worker = (
            Statistics(time.monotonic()),
            Saving(),
            Worker(),
        )
        self.start_failure: EvliveError | None = None  # of what the command line asked for
        self.last_word: Message | None = None  # about a recording that closing finished
        self.serials = [each.serial for each in plugged_in()]
        self._source_label: str | None = None
        self._worker.ask(wish)

    def wake_with(self, wake: Callable[[], object]) -> None:
        """Other threads call `wake` when `poll` has something to take in."""
        self._worker.wake = wake

    def wait_for_source(self) -> None:
        """Raises if the first source does not open."""
        while not (self._worker.opened or self._worker.failures):
            time.sleep(0.005)
        if self._worker.failures:
            raise EvliveError(one_line(self._worker.failures[0][1]))

    @property
    def source(self) -> Source | None:
        opened = self._worker.opened
        return opened[1] if opened and opened[0] == self.wish.origin else None

    @property
    def recording(self) -> Recording | None:
        return source if isinstance(source := self.source, Recording) else None

    @property
    def camera(self) -> LiveSource | None:
        return source if isinstance(source := self.source, LiveSource) else None

    @property
    def is_current(self) -> bool:
        return self.shown is not None and self.shown.generation == self.wish.generation

    @property
    def is_loading(self) -> bool:
        return self.wish.origin is not None and self._worker.ready != self.wish.generation

    @property
    def frame_number(self) -> int:
        return self.shown.frame.number if self.shown and self.is_current else self.wish.frame

    @property
    def frames_dropped(self) -> int:
        return self._worker.tally.frames_dropped + self._worker.replaced

    def change(self, **changes: Any) -> None:
        """Change fields of the wish, staying at the same frame unless that is among them."""
        changes = {"frame": self.frame_number, "generation": self.wish.generation + 1} | changes
        self.wish = replace(self.wish, **changes)
        self._worker.ask(self.wish)

    def open(self, path: Path | None = None, camera: str | None = None) -> None:
        self.message = None
        if not path and self.camera and camera == self.camera.info.serial:
            return  # it is open, and would be found busy
        self._finish_recording()
        self.marks = None, None
        self.change(
            origin=Origin(path, camera, attempt=self.wish.generation + 1), frame=0, playing=True
        )

    def open_davis(self) -> None:
        if self.serials:
            self.open(camera=self.serials[-1])
        else:
            self.message = Message("no DAVIS is plugged in", is_error=True)

    def show(self, side: int, view: View) -> None:
        left, right = self.wish.views
        request = (
            replace(self.wish.request, model=view.model)
            if view.kind == "result"
            else self.wish.request
        )
        self.change(views=(left, view) if side else (view, right), request=request)

    def set_scale(self, scale: int) -> None:
        self.change(request=replace(self.wish.request, scale=scale))

    def add_calibration(self, path: Path) -> None:
        """It takes the place of a file of its own kind."""
        with self.guarded():
            request = self.wish.calibration
            kept = (each for each in request.files if is_sensor_file(each) != is_sensor_file(path))
            self.change(calibration=replace(request, files=(*kept, path)))

    def change_speed(self, steps: int) -> None:
        self.change(
            speed=SPEEDS[min(max(SPEEDS.index(self.wish.speed) + steps, 0), len(SPEEDS) - 1)]
        )

    def dismiss(self) -> None:
        self.message = None

    def toggle_playing(self) -> None:
        recording, number = self.recording, self.frame_number
        if recording and not self.wish.playing:
            self.change(playing=True, frame=(number + 1) % len(recording.frames))
        else:
            self.change(playing=not self.wish.playing)

    def seek(self, number: int, pause: bool = False) -> None:
        if recording := self.recording:
            self.change(
                frame=min(max(number, 0), len(recording.frames) - 1),
                playing=self.wish.playing and not pause,
            )

    def step(self, frames: int) -> None:
        self.seek(self.frame_number + frames, pause=True)

    def mark(self, end: bool) -> None:
        first, last = self.marks
        first, last = (first, self.frame_number) if end else (self.frame_number, last)
        crossed = first is not None and last is not None and first > last
        self.marks = ((None, last) if end else (first, None)) if crossed else (first, last)

    def marked_frames(self) -> range:
        (first, last), recording = self.marks, self.recording
        return range(
            first or 0, (len(recording.frames) if recording else 0) if last is None else last + 1
        )

    def configure_camera(self, settings: CameraSettings) -> None:
        with self.guarded():
            if camera := self.camera:
                camera.configure(settings)

    def toggle_recording(self) -> None:
        camera, capture = self.camera, self._worker.capture
        if self.saving.recorder:
            self._finish_recording()
        elif camera and capture:
            with self.guarded():
                self.message = Message(
                    f"Recording to {self.saving.start_recording(capture, camera.info)}"
                )

    def snapshot(self) -> None:
        with self.guarded():
            if self.shown:
                self.message = Message(f"Saved {self.saving.snapshot(self.shown)}")

    def export(self, path: Path) -> None:
        with self.guarded():
            self.saving.start_export(self.wish, self.marked_frames(), path)

    def cancel_export(self) -> None:
        if self.saving.exporter:
            self.saving.exporter.cancelled = True

    def look_for_cameras(self) -> None:
        # Listing talks to every camera, and would disturb this one.
        if isinstance(self.camera, Camera):
            return
        known, self.serials = self.serials, [each.serial for each in plugged_in()]
        for serial in set(self.serials) - set(known):
            self.message = Message(f"DAVIS {serial} was plugged in; Ctrl+D opens it.")

    def painted(self, shown: Shown) -> None:
        self.statistics.painted(shown.arrived_at and 1000 * (time.monotonic() - shown.arrived_at))

    def describe_running(self) -> str:
        if self.is_loading:
            return "Loading…"
        if not (self.shown and self.source):
            return ""
        withheld = "" if self.wish.with_events else ", events withheld"
        return f"{self.source.info.label}: {self.shown.models} on {self.shown.backend}{withheld}"

    def describe_figures(self) -> str:
        if not self.statistics.history:
            return ""
        now, counts = self.statistics.history[-1], dict(self.summary()["incidents"])
        counts["broken"] = self.shown.faults if self.shown else 0
        incidents = "".join(f", {kind}: {count}" for kind, count in counts.items() if count)
        return (
            f"{now.frames_per_second:.0f} fps, {now.latency_ms:.0f} ms latency, "
            f"{self.frames_dropped} dropped{incidents}"
        )

    def poll(self) -> Shown | None:
        """Take in what the threads have to tell, and return a new picture if there is one."""
        worker = self._worker
        if self.ready_at is None and worker.ready >= 0:
            self.ready_at = time.monotonic()
        while worker.remarks:
            remark = Message(worker.remarks.popleft())
            self.message = self.message if self.message and self.message.is_error else remark
        if shown := worker.collect():
            self.shown, self._working = shown, self.wish
            self._source_label = self.source.info.label if self.source else None
        while worker.failures:
            self._recover(*worker.failures.popleft())
        if worker.played_out == self.wish.generation and self.wish.playing:
            self.seek(len(self.recording.frames) if self.recording else 0, pause=True)
        if self.saving.recorder and self.saving.recorder.failure:
            self._finish_recording()
        if (exporter := self.saving.exporter) and not exporter.running:
            outcome = (
                "The export was cancelled."
                if exporter.cancelled
                else f"Exported {exporter.done} frames to {exporter.target.path}"
            )
            self.saving.exporter, self.message = (
                None,
                Message(exporter.failure or outcome, bool(exporter.failure)),
            )
        return shown

    def sample(self) -> None:
        self.statistics.sample(time.monotonic(), self._worker.tally)

    def advice(self) -> str:
        """What is wrong with a camera's frames, if anything."""
        if not (camera := self.camera) or not self.wish.playing or self.ready_at is None:
            return ""
        slowest_ms = max(camera.settings.frame_interval_ms or 0, camera.settings.exposure_ms or 0)
        silence = time.monotonic() - max(self._worker.tally.last_frame_at, self.ready_at)
        if silence > NO_FRAMES_SECONDS + slowest_ms / 1000:
            return (
                "No frames are arriving: check the cable, "
                "and that the camera's frames are switched on."
            )
        return exposure_advice(self.shown.frame.image) if self.shown else ""

    def summary(self) -> dict[str, Any]:
        statistics, tally, shown = self.statistics, self._worker.tally, self.shown
        return {
            "frames_in": tally.frames_in,
            "frames_shown": statistics.frames_shown,
            "frames_dropped": self.frames_dropped,
            "events_in": tally.events_in,
            "latency_ms_p50": statistics.latency_percentile(50),
            "latency_ms_p99": statistics.latency_percentile(99),
            "seconds": round(time.monotonic() - self.ready_at, 3) if self.ready_at else 0,
            "source": self._source_label,
            "model": shown and shown.models,
            "backend": shown and shown.backend,
            "why_this_backend": shown and shown.why_this_backend,
            "broken_frames": shown.faults if shown else 0,
            "incidents": {
                kind: count for kind, count in tally.notices.items() if kind not in ("loop", "note")
            },
        }

    def close(self) -> None:
        """A recording is finished first; an export is cancelled."""
        if self.saving.recorder:
            self._finish_recording()
            self.last_word = self.message
        self.cancel_export()
        if self.saving.exporter:
            self.saving.exporter.wait()
        self._worker.stop()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn a failure into a message."""
        try:
            yield
        except (EvliveError, OSError) as error:
            self.message = Message(one_line(error), is_error=True)

    def _finish_recording(self) -> None:
        if self.saving.recorder:
            with self.guarded():
                self.message = Message(self.saving.finish_recording())

    def _recover(self, generation: int, error: Exception) -> None:
        """Say what went wrong, and go back to what worked."""
        if generation != self.wish.generation:
            return
        failed, working = self.wish, self._working
        if not generation and not self.shown:
            self.start_failure = EvliveError(one_line(error))
        cameras = tuple(error.cameras) if isinstance(error, SeveralCamerasError) else ()
        self.message = Message(
            one_line(error), True, cameras, failed.origin.path if failed.origin else None
        )
        if working.generation == generation and working.origin:  # it failed in mid-stream
            working = replace(working, playing=False)
        frame = self.shown.frame.number if self.shown else 0
        self.wish = replace(working, frame=frame, generation=generation + 1)
        # If that fails too, show nothing.
        self._working = replace(working, origin=None, generation=-1)
        self._worker.ask(self.wish)
