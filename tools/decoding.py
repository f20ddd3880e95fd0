"""Times evlive's reader against dv-processing on the events and frames of an open file, in turns.

python tools/decoding.py RECORDING
"""

import sys
from pathlib import Path
from statistics import median
from time import process_time

import dv_processing as dv
import numpy as np

from evlive.recordings.recording import Recording

ROUNDS = 9


def evlive_events_per_second(path: Path) -> float:
    with Recording(path) as recording:
        began = process_time()
        count = sum(len(each) for each in recording.packets() if isinstance(each, np.ndarray))
        return count / (process_time() - began)


def dv_events_per_second(path: Path) -> float:
    reader = dv.io.MonoCameraRecording(str(path))
    began = process_time()
    count = sum(len(batch.numpy()) for batch in iter(reader.getNextEventBatch, None))
    for frame in iter(reader.getNextFrame, None):
        np.asarray(frame.image)
    return count / (process_time() - began)


if __name__ == "__main__":
    file = Path(sys.argv[1])
    ratios = (evlive_events_per_second(file) / dv_events_per_second(file) for _ in range(ROUNDS))
    print(f"evlive decodes {median(ratios):.2f} times as fast as dv-processing")
