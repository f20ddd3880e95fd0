"""How the viewer is doing, in words for the status line and in figures for --stats."""

import time
from typing import Any

import numpy as np

from evlive.engine.timing.timing import Timing
from evlive.models.catalogue import BICUBIC
from evlive.packets import Array
from evlive.viewer.display_frame import DisplayFrame, MethodStatus
from evlive.viewer.display_state import DisplayState
from evlive.viewer.statistics import Statistics
from evlive.viewer.views import View

NO_FRAMES_SECONDS = 2.0


class Status:
    def __init__(self, display: DisplayState) -> None:
        self._display = display
        self._pipeline = display.pipeline
        self._last: DisplayFrame | None = None
        self.statistics = Statistics(time.monotonic())

    @property
    def _processed(self) -> DisplayFrame | None:
        """The last display frame that the models have seen."""
        displayed = self._pipeline.displayed
        if displayed and not displayed.is_bare:
            self._last = displayed
        return self._last

    def method(self, model: str) -> MethodStatus | None:
        displayed = self._processed
        return displayed.methods.get(model) if displayed and displayed.methods else None

    @property
    def methods_on_show(self) -> list[MethodStatus]:
        """Those of the sides on the screen, and not those that run only for the loupe."""
        if not (displayed := self._processed):
            return []
        views, first = self._display.views, next(iter(displayed.results), "")
        models = dict.fromkeys(view.model or first for view in views if view.needs_model)
        if not models and View("bicubic") in views:
            return [MethodStatus(f"{BICUBIC} x{displayed.scale}", "cpu")]
        return list(filter(None, map(self.method, models)))

    @property
    def sharpen_in_use(self) -> float | None:
        methods = map(self.method, self._pipeline.request.models)
        return next((each.sharpen for each in methods if each and each.sharpen is not None), None)

    @property
    def why_this_backend(self) -> str:
        return next((each.why_this_backend for each in self.methods_on_show), "")

    def _names_and_backends(self) -> tuple[str, str]:
        methods = self.methods_on_show
        backends = dict.fromkeys(each.backend for each in methods)
        return " and ".join(each.name for each in methods), " and ".join(backends)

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
        if not (self._processed and self._pipeline.has_picture):
            return ""
        names, backends = self._names_and_backends()
        running = [f"{names} on {backends}"] if names else []
        return " · ".join([*running, *self._processed.timing.describe()])

    def describe_timing(self) -> str:
        """Where the timing in force comes from."""
        pipeline = self._pipeline
        if not (pipeline.has_picture and pipeline.displayed):
            return ""
        stated, timing = Timing.stated(pipeline.request.config), pipeline.displayed.timing
        if timing.withheld:
            return "The events do not fit the frames, so they are withheld."
        corrections = [each for each in timing.describe() if each not in stated.describe()]
        summary = "Nothing was corrected." if stated == Timing() else "As you stated it."
        if corrections:
            summary = f"Measured: {', '.join(corrections)}."
        return f"{summary} The contrast thresholds are {timing.contrast_in_use}."

    def describe_figures(self) -> str:
        pipeline = self._pipeline
        if not (self.statistics.history and pipeline.source):
            return ""
        now = self.statistics.history[-1]
        parts = [f"{now.frames_per_second:.0f} fps" if pipeline.request.playing else "paused"]
        if now.latency_ms and pipeline.request.playing:
            parts.append(f"{now.latency_ms:.0f} ms latency")
        parts.append(f"{self._frames_dropped} dropped")
        counts = self._incidents | {"broken": self._broken_frames}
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
        if not displayed or pipeline.request.config.hdr:
            return ""
        return _exposure_advice(displayed.frame.image)

    def summary(self) -> dict[str, Any]:
        pipeline = self._pipeline
        tally = pipeline.mailbox.tally
        names, backends = self._names_and_backends()
        return {
            "frames_in": tally.frames_in,
            "frames_shown": self.statistics.frames_shown,
            "frames_dropped": self._frames_dropped,
            "events_in": tally.events_in,
            "latency_ms_p50": self.statistics.latency_percentile(50),
            "latency_ms_p99": self.statistics.latency_percentile(99),
            "seconds": round(time.monotonic() - pipeline.ready_at, 3) if pipeline.ready_at else 0,
            "source": pipeline.source_label,
            "model": names or None,
            "backend": backends or None,
            "why_this_backend": self.why_this_backend if names else None,
            "broken_frames": self._broken_frames,
            "incidents": self._incidents,
        }

    @property
    def _broken_frames(self) -> int:
        return self._processed.broken_frames if self._processed else 0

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
        return "Frames are saturated: shorten the exposure, close the iris or use --hdr."
    if np.count_nonzero(sample >= 40) < 0.05 * sample.size:
        return "Frames are very dark: lengthen the exposure, open the iris or use --hdr."
    return ""
