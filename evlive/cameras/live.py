"""What can be done with a camera and no window: record it, or iterate over its newest frames."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from itertools import count

from evlive.cameras.base import LiveSource
from evlive.cameras.capture import Capture, CaptureCounts
from evlive.cameras.newest import NewestFrameQueue
from evlive.cameras.recorder import Recorder
from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.base import Method
from evlive.errors import EvliveError, Report
from evlive.packets import Result

POLL_SECONDS = 0.05
START_POLLS = 100  # a recording of a set length waits this long for the camera's first packet


def record(
    camera: LiveSource,
    recorder: Recorder,
    seconds: float | None,
    report: Report,
    tick: Callable[[], object] = lambda: None,
) -> str:
    """Record for that long or until Ctrl-C, and return a summary."""
    tally = CaptureCounts()
    capture = Capture(camera.packets(), None, tally, report)
    capture.record_to(recorder)
    capture.start()
    try:
        with suppress(KeyboardInterrupt):
            report(f"recording {camera.info.label}; Ctrl-C stops")
            limit = seconds or math.inf
            for polls in count():
                never_began = seconds and not recorder.seconds and polls > START_POLLS
                if recorder.seconds >= limit or never_began or capture.ended or recorder.failure:
                    break
                time.sleep(POLL_SECONDS)
                tick()
    finally:
        capture.stop()
        summary = recorder.finish()
    return summary + "".join(f"; {kind}: {times}" for kind, times in tally.notices.items())


def watch(
    camera: LiveSource,
    method: Method,
    options: EngineOptions,
    seconds: float | None,
    report: Report,
) -> Iterator[Result]:
    """A caller that is slower than the camera skips frames."""
    method.prepare(camera.info.size)
    engine = Engine(camera.info.size, method, options, report)
    queue = NewestFrameQueue()
    capture = Capture(camera.packets(), queue, CaptureCounts(), report)
    yield from newest_results(engine, capture, queue, seconds)


def newest_results(
    engine: Engine, capture: Capture, queue: NewestFrameQueue, seconds: float | None
) -> Generator[Result, None, None]:
    """Run a capture that fills this queue, for that long or until its source ends."""
    deadline = time.monotonic() + (seconds or math.inf)
    capture.start()
    try:
        while time.monotonic() < deadline and not (capture.ended and queue.is_idle):
            for packet in queue.take(POLL_SECONDS):
                yield from engine.results_of(packet)
    finally:
        capture.stop()
    if capture.failure:
        raise EvliveError(f"the camera failed ({capture.failure})")
    yield from engine.flush()
