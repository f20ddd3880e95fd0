"""Writes a long recording in each format, and measures opening, seeking, decoding and memory.

python -m tools.long_recordings [MILLIONS_OF_EVENTS] [FORMAT ...]

Times are processor times on one core. The writers are the tests', so run it from a checkout.
"""

import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from evlive.packets import Frame, Packet, join_events
from evlive.recordings.recording import Recording

FILES = importlib.import_module("tests.support.files")
FORMATS = importlib.import_module("tests.support.formats")
SIZE = 346, 260
INTERVAL_US = 40_000
BATCHES = 10  # to a frame
EVENTS_IN_A_BATCH = 10_000
# The child reports its own peak, since what the system reports for it includes its parent's.
# Its timing is stated, since the memory for measuring that would hide the reader's.
EXPORT = """
import re, sys
from evlive.cli.main import main
timing = "--exposure 10 --event-offset 0 --polarity normal --event-flip none".split()
assert not main(["export", *sys.argv[1:], "--model", "bicubic", "--scale", "2", *timing])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@dataclass
class LongTake:
    """2.5 million events a second at random places, which compress worse than real ones."""

    frames: int

    def __iter__(self) -> Iterator[Packet]:
        image = (255 * FILES.texture()[: SIZE[1], : SIZE[0]]).astype(np.uint8)
        events = FILES.random_events(BATCHES * EVENTS_IN_A_BATCH, 0, INTERVAL_US, SIZE)
        for number in range(self.frames):
            start_us = 1_000_000 + number * INTERVAL_US
            shifted = join_events([events])
            shifted["timestamp"] += start_us
            yield from np.split(shifted, BATCHES)
            yield Frame(image, start_us + INTERVAL_US - 10_000, 10_000)
            yield FORMATS.imu_samples(start_us + 1000 * np.arange(INTERVAL_US // 1000))


def peak_megabytes(path: Path) -> float:
    command = [sys.executable, "-c", EXPORT, str(path), "-o", f"{path}-frames"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return int(done.stdout.split()[-1]) / 1024


def measure(name: str, frames: int, folder: Path) -> str:
    long, short = (
        FORMATS.WRITERS[name](folder / str(count), LongTake(count), SIZE)
        for count in (frames, frames // 10)
    )
    began = process_time()
    Recording(long, progress=lambda _: None).close()
    first_opening = process_time() - began
    began = process_time()
    with Recording(long) as recording:
        list(recording.packets(frames * 9 // 10, frames * 9 // 10 + 1))
        seek = process_time() - began
        began = process_time()
        count = sum(len(each) for each in recording.packets() if isinstance(each, np.ndarray))
        rate = count / (process_time() - began)
    assert count == frames * BATCHES * EVENTS_IN_A_BATCH
    Recording(short, progress=lambda _: None).close()
    memory = f"{peak_megabytes(long):.0f} / {peak_megabytes(short):.0f}"
    return f"| {name} | {first_opening:.1f} | {seek:.2f} | {rate / 1e6:.0f} | {memory} |"


def main(millions: str = "50", *names: str) -> None:
    print("| Format | First opening, s | Opening and a seek, s | Million events a second ", end="")
    print("| Export, MB: whole / a tenth |\n|---|---|---|---|---|")
    for name in names or FORMATS.WRITERS:
        with TemporaryDirectory() as folder:
            os.environ["XDG_CACHE_HOME"] = folder
            frames = int(millions) * 1_000_000 // (BATCHES * EVENTS_IN_A_BATCH)
            print(measure(name, frames, Path(folder)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
