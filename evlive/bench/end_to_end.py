"""Times each way in which users call evlive, as they call it. Each function returns seconds."""

import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from evlive.api.reading import read
from evlive.api.upscaler import Upscaler
from evlive.api.upscaling import upscale
from evlive.backends.cpu import core_count
from evlive.errors import EvliveError
from evlive.packets import Array, Frame
from evlive.recordings.recording import Recording

SEEKS = 15


def file_to_array(path: Path, **keywords: Any) -> float:
    """For each result, without the start."""
    return _seconds_each(upscale(path, **keywords))


def whole_call(path: Path, **keywords: Any) -> float:
    """For each result, with the start, before which a method that looks far ahead does much."""
    began = time.perf_counter()
    count = sum(1 for _ in upscale(path, **keywords))
    return (time.perf_counter() - began) / count


def reading(path: Path, camera: str | None = None) -> float:
    return _seconds_each(each for each in read(path, camera=camera) if isinstance(each, Frame))


def pushing(path: Path, packet_us: int, camera: str | None = None, **keywords: Any) -> float:
    with Recording(path, camera) as recording:
        upscaler = Upscaler(recording.info.size, **keywords)
    packets = list(cut_up(read(path, camera=camera), packet_us))
    return _seconds_each(result for packet in packets for result in upscaler.push(packet))


def seeking(path: Path, camera: str | None = None) -> float:
    """To a frame and its events, anywhere in an open recording."""
    with Recording(path, camera) as recording:
        numbers = np.random.default_rng(0).integers(recording.frame_count, size=SEEKS).tolist()
        return _seconds_each(list(recording.packets(each, each + 1)) for each in numbers)


def exporting(path: Path, output: str, *options: str, camera: str | None = None) -> float:
    """For each frame: the whole command, less the same command on one frame."""
    with Recording(path, camera) as recording:
        frame_count = recording.frame_count
    with TemporaryDirectory() as folder:
        words = "-m", "evlive", "export", path, *options
        one = command(*words, "-o", Path(folder, "one", output), "--duration", "0.000001")
        return (command(*words, "-o", Path(folder, output)) - one) / (frame_count - 1)


def exporting_many(path: Path, jobs: int, *options: str, camera: str | None = None) -> float:
    """For each frame, with the start: two copies of the recording for each core."""
    with Recording(path, camera) as recording:
        frame_count = recording.frame_count
    with TemporaryDirectory() as folder:
        copies = [Path(folder, f"{number}{path.suffix}") for number in range(2 * core_count())]
        for each in copies:
            each.symlink_to(path.resolve())
        words = "-m", "evlive", "export", *copies, "-o", Path(folder, "out"), *options
        return command(*words, "--jobs", jobs) / (len(copies) * frame_count)


def command(*words: object) -> float:
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise EvliveError(done.stderr.strip().rpartition("\n")[2])
    return time.perf_counter() - began


def _seconds_each(items: Iterable[object]) -> float:
    times = [time.perf_counter() for _ in items]
    return (times[-1] - times[0]) / (len(times) - 1)


def cut_up(packets: Iterable[Frame | Array], packet_us: int) -> Iterator[Frame | Array]:
    for packet in packets:
        if isinstance(packet, Frame):
            yield packet
        else:
            ticks = packet["timestamp"] // packet_us
            yield from np.split(packet, np.flatnonzero(np.diff(ticks)) + 1)
