"""How the viewer is doing, in words for the status line and in figures for --stats."""

import time
from typing import Any

import numpy as np

from evlive.engine.timing.timing import Timing
from evlive.packets import Array
from evlive.viewer.display_frame import Running
from evlive.viewer.pipeline import Pipeline
from evlive.viewer.statistics import Statistics

NO_FRAMES_SECONDS = 2.0


class Status:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._running = Running()
        self.statistics = Statistics(time.monotonic())

    @property
    def running(self) -> Running:
        displayed = self._pipeline.displayed
        if displayed and not displayed.is_bare:
            self._running = displayed.running
        return self._running

    def note_painted(self) -> None:
        """The pipeline's display frame has reached the screen."""
        displayed = self._pipeline.displayed
        if displayed and not displayed.draft:
            arrived_at = displayed.arrived_at
            self.statistics.painted(arrived_at and 1000 * (time.monotonic() - arrived_at))

    def sample(self) -> None:
        self.statistics.sample(time.monotonic(), self._pipeline.mailbox.tally)

    def describe_loading(self) -> str:
        pipeline = self._pipeline
        origin = pipeline.request.origin
        if not (origin and pipeline.is_loading):
            return ""
        name = origin.path.name if origin.path else "the camera"
        if pipeline.mailbox.progress is not None:
            return f"Reading {name} once, to index it: {pipeline.mailbox.progress:.0%}"
        return "Loading the model…" if pipeline.source else f"Opening {name}…"

    def describe_source(self) -> str:
        pipeline = self._pipeline
        if not (pipeline.has_picture and pipeline.displayed):
            return ""
        width, height = pipeline.displayed.frame.size
        scale = pipeline.displayed.scale
        facts = [f"{width}x{height} → {scale * width}x{scale * height}"]
        if recording := pipeline.recording:
            facts.append(f"{1e6 / recording.interval_us:.3g} fps")
        return " · ".join(facts)

    def describe_running(self) -> str:
        running = self.running
        if not (running.models and self._pipeline.has_picture):
            return ""
        displayed = self._pipeline.displayed
        corrections = displayed.timing.describe() if displayed else []
        return " · ".join([f"{running.models} on {running.backend}", *corrections])

    def describe_timing(self) -> str:
        """Where the timing in force comes from."""
        pipeline = self._pipeline
        if not (pipeline.has_picture and pipeline.displayed):
            return ""
        stated, timing = Timing.stated(pipeline.request.config), pipeline.displayed.timing
        if timing.withheld:
            return "The events do not fit the frames, so they are withheld."
        corrections = [each for each in timing.describe() if each not in stated.describe()]
        if corrections:
            return f"Measured: {', '.join(corrections)}."
        return "Nothing was corrected." if stated == Timing() else "As you stated it."

    def describe_figures(self) -> str:
        pipeline = self._pipeline
        if not (self.statistics.history and pipeline.source):
            return ""
        now = self.statistics.history[-1]
        parts = [f"{now.frames_per_second:.0f} fps" if pipeline.request.playing else "paused"]
        if now.latency_ms and pipeline.request.playing:
            parts.append(f"{now.latency_ms:.0f} ms latency")
        parts.append(f"{self._frames_dropped} dropped")
        counts = self._incidents | {"broken": self.running.faults}
        return " · ".join(parts + [f"{kind}: {count}" for kind, count in counts.items() if count])

    def advice(self) -> str:
        """What is wrong with a camera's frames, if anything."""
        pipeline = self._pipeline
        camera = pipeline.camera
        if not (camera and pipeline.request.playing and pipeline.capture and pipeline.ready_at):
            return ""
        slowest_ms = max(camera.settings.frame_interval_ms or 0, camera.settings.exposure_ms or 0)
        silence = time.monotonic() - pipeline.mailbox.tally.last_frame_at
        if silence > NO_FRAMES_SECONDS + slowest_ms / 1000:
            return "No frames are arriving: check the cable, and that frames are switched on."
        displayed = pipeline.displayed if pipeline.has_picture else None
        return _exposure_advice(displayed.frame.image) if displayed else ""

    def summary(self) -> dict[str, Any]:
        pipeline = self._pipeline
        tally = pipeline.mailbox.tally
        return {
            "frames_in": tally.frames_in,
            "frames_shown": self.statistics.frames_shown,
            "frames_dropped": self._frames_dropped,
            "events_in": tally.events_in,
            "latency_ms_p50": self.statistics.latency_percentile(50),
            "latency_ms_p99": self.statistics.latency_percentile(99),
            "seconds": round(time.monotonic() - pipeline.ready_at, 3) if pipeline.ready_at else 0,
            "source": pipeline.source_label,
            "model": self.running.models or None,
            "backend": self.running.backend or None,
            "why_this_backend": self.running.why_this_backend if self.running.models else None,
            "broken_frames": self.running.faults,
            "incidents": self._incidents,
        }

    @property
    def _frames_dropped(self) -> int:
        mailbox = self._pipeline.mailbox
        return mailbox.tally.frames_dropped + mailbox.replaced

    @property
    def _incidents(self) -> dict[str, int]:
        notices = dict(self._pipeline.mailbox.tally.notices)
        return {kind: count for kind, count in notices.items() if kind not in ("loop", "note")}


def _exposure_advice(image: Array) -> str:
    sample = image[::4, ::4]
    if np.count_nonzero(sample >= 250) > 0.25 * sample.size:
        return "Frames are saturated: shorten the exposure or close the iris."
    if np.count_nonzero(sample >= 40) < 0.05 * sample.size:
        return "Frames are very dark: lengthen the exposure or open the iris."
    return ""
