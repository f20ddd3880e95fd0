"""Whether a method is fast enough for a camera."""

import time
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from evlive.engine.methods.base import Method
from evlive.engine.windows import Window
from evlive.packets import NO_EVENTS, Frame, Size

TRIAL_FRAMES = 9
USABLE_FRACTION = 0.75  # of a frame's time; the rest goes to the events and the display


@dataclass(frozen=True)
class CameraPace:
    """The frames that a camera sends."""

    size: Size
    interval_us: int

    def allows(self, seconds: float) -> bool:
        return seconds * 1e6 <= USABLE_FRACTION * self.interval_us


def seconds_a_frame(method: Method, pace: CameraPace) -> float:
    """Time a slow pan over a made-up scene, host and device together."""
    width, height = pace.size
    coarse = np.random.default_rng(0).integers(40, 200, (height // 8 + 2, width // 8 + 2), np.uint8)
    scene = cv2.resize(coarse, (width + TRIAL_FRAMES, height), interpolation=cv2.INTER_CUBIC)
    method.prepare(pace.size)
    times = []
    for number in range(TRIAL_FRAMES):
        frame = Frame(scene[:, number : number + width].copy(), number * pace.interval_us)
        window = Window(frame, frame.timestamp_us - pace.interval_us, NO_EVENTS, first=not number)
        began = time.perf_counter()
        method.push(window)
        times.append(time.perf_counter() - began)
    method.reset()
    return median(times)
