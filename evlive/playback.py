"""A recording through the engine: what export, the API and evaluation iterate over."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

from evlive.config import Config
from evlive.engine.engine import DEFAULT_OPTIONS, Engine, EngineOptions
from evlive.engine.methods.base import Method
from evlive.engine.timing.timing import Timing
from evlive.errors import Report, quiet
from evlive.packets import Packet, Result
from evlive.recordings.cache import Progress
from evlive.recordings.recording import Recording
from evlive.sampled_timing import settled_timing

__all__ = [
    "WARM_UP_FRAMES",
    "labelled",
    "open_recording",
    "play",
    "settled_timing",
    "timed_packets",
]

# Started this many frames early, a recurrent network gives what it would from the first frame.
WARM_UP_FRAMES = 24
AHEAD_PACKETS = 8


def open_recording(path: Path, config: Config, progress: Progress | None = None) -> Recording:
    return Recording(path, config.camera, config.bits, config.bayer, progress)


def play(
    recording: Recording,
    method: Method,
    options: EngineOptions = DEFAULT_OPTIONS,
    numbers: range | None = None,
    report: Report = quiet,
) -> Iterator[Result]:
    """Yield the results of the frames with these numbers, or of all."""
    numbers = numbers or range(recording.frame_count)
    report = labelled(report, recording)
    for notice in recording.notices:
        report(notice.text)
    timing = settled_timing(recording, options.timing, report)
    options = replace(options, timing=timing)
    engine = Engine(recording.info.size, method, options, report, numbers)
    method.overlap(is_recording=True)
    first = max(numbers.start - WARM_UP_FRAMES, 0)
    stop = min(numbers.stop + method.frames_after, recording.frame_count)
    packets = timed_packets(recording, timing, first, stop)
    return engine.run(packets if method.backend == "cpu" else _read_ahead(packets))


def _read_ahead(packets: Iterator[Packet]) -> Iterator[Packet]:
    """Read on a thread, a few packets early. On a CPU, the network has better use for the core."""

    def next_few() -> list[Packet]:
        return list(islice(packets, AHEAD_PACKETS))

    with ThreadPoolExecutor(1, "evlive-reader") as reader:
        coming = reader.submit(next_few)
        while few := coming.result():
            coming = reader.submit(next_few)
            yield from few


def timed_packets(
    recording: Recording, timing: Timing, first: int = 0, stop: int | None = None
) -> Iterator[Packet]:
    """Yield the frames with these numbers, each after all the events that `timing` gives it."""
    trail_us = (timing.exposure_us or 0) + timing.jitter_us
    return recording.packets(first, stop, timing.delay_us, trail_us)


def labelled(report: Report, recording: Recording) -> Report:
    return lambda text: report(f"{recording.info.label}: {text}")
