"""What can be done with a camera and no window: record it, or iterate over its newest frames."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from evlive.calibration_files.use import Calibration
from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture, Tally
from evlive.cameras.recorder import Recorder
from evlive.engine.painters import Upscaler
from evlive.engine.windows import WindowCutter
from evlive.errors import EvliveError, Report
from evlive.playback import Upscaled, finished

POLL_SECONDS = 0.05


def record(
    camera: LiveSource,
    recorder: Recorder,
    seconds: float | None,
    report: Report,
    tick: Callable[[], object] = lambda: None,
) -> str:
    """Record for that long or until Ctrl-C, and return a summary."""
    tally = Tally()
    capture = Capture(camera.packets(), None, tally, report)
    capture.record_to(recorder)
    capture.start()
    try:
        with suppress(KeyboardInterrupt):
            report(f"recording {camera.info.label}; Ctrl-C stops")
            while not (capture.ended or recorder.failure) and recorder.seconds < (
                seconds or math.inf
            ):
                time.sleep(POLL_SECONDS)
                tick()
    finally:
        capture.stop()
        summary = recorder.finish()
    if capture.failure:
        raise EvliveError(f"the camera failed ({capture.failure}); {summary}")
    return summary + "".join(f"; {kind}: {count}" for kind, count in tally.notices.items())


def upscale_camera(
    camera: LiveSource,
    upscaler: Upscaler,
    calibration: Calibration,
    seconds: float | None,
    report: Report,
) -> Iterator[Upscaled]:
    """A caller that is slower than the camera skips frames."""
    size = camera.info.size
    upscaler.prepare(size, calibration.hot_pixels)
    capture = Capture(
        camera.packets(), WindowCutter(size, calibration.offset_us), Tally(), report
    ).start()
    deadline = time.monotonic() + (seconds or math.inf)
    try:
        while time.monotonic() < deadline and not capture.ended:
            if arrival := capture.take(upscaler.event_count(size), POLL_SECONDS):
                yield finished(arrival.window, upscaler.process(arrival.window), calibration)
    finally:
        capture.stop()
    if capture.failure:
        raise EvliveError(f"the camera failed ({capture.failure})")
