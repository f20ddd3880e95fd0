"""Times the host's work for a GPU back end, thread by thread, beside a device that takes no time.

    python tools/gpu_host.py RECORDING [MODEL [SIZE]]

The figures are processor time a frame, from the file to the result. The calls into CUDA are left
out; `evlive bench` on a GPU includes them.
"""

import sys
import threading
import time
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from evlive.backends.base import Backend, Graph
from evlive.backends.choice import Choice
from evlive.backends.pinned import copy_to_pinned, input_type
from evlive.bench.stopwatch import Stopwatch
from evlive.bench.yardstick import Yardstick
from evlive.config import DEFAULT_MODEL
from evlive.engine.methods.loading import method_of
from evlive.errors import Report, quiet
from evlive.models.card import Precision
from evlive.models.catalogue import find_model
from evlive.models.recipe import Tensors
from evlive.packets import Array
from evlive.playback import play
from evlive.recordings.recording import Recording

SEGMENT_FRAMES = 20


class IdleGpu(Backend):
    name = "idle"
    unfolds = True

    @classmethod
    def precisions(cls) -> list[Precision]:
        return ["fp16"]

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        super().__init__(graph)
        shapes = graph.signature.inputs
        self._pinned = {name: np.zeros(each, input_type("fp16")) for name, each in shapes.items()}
        _, colours, height, width = shapes["frame"]
        scale = graph.model.card.scale
        self._image = np.full((scale * height, scale * width, colours), 128, np.uint8)

    def _load_state(self, state: Tensors) -> None:
        pass

    def start_step(self, tensors: Tensors) -> None:
        for name, pinned in self._pinned.items():
            copy_to_pinned(tensors[name], pinned)

    def finish_step(self) -> Array:
        return self._image


def clocks() -> dict[str, float]:
    seconds = {
        thread.name: time.clock_gettime(time.pthread_getcpuclockid(thread.ident))
        for thread in threading.enumerate()
        if thread.ident
    }
    return seconds | {"wall clock": time.perf_counter()}


def main(path: str, model: str = DEFAULT_MODEL, size: str = "live") -> None:
    cv2.setNumThreads(0)  # or its pool would do work that no clock here sees
    watch = Stopwatch()
    Yardstick().run(watch, 20)
    yardstick_ms = watch.figures()["yardstick"]["median_ms"]
    method = method_of(Choice(find_model(model, 4, size), IdleGpu, "fp16", {}))
    with Recording(Path(path)) as recording:
        results = enumerate(play(recording, method))
        # Not at the very end, where threads have gone.
        last = recording.frame_count - SEGMENT_FRAMES
        readings = [clocks() for k, _ in results if not k % SEGMENT_FRAMES and k < last]
    print(f"{method.name}; a yardstick takes {yardstick_ms:.1f} ms")
    for name in readings[-1]:
        spent = np.diff([each[name] for each in readings if name in each])
        frame_ms = 1000 * median(spent) / SEGMENT_FRAMES
        print(f"{name:24}{frame_ms:5.2f} ms, {frame_ms / yardstick_ms:.2f} yardsticks")


if __name__ == "__main__":
    main(*sys.argv[1:])
