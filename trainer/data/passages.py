"""Finds the parts of real recordings that are sharp enough to be a ground truth.

A network that is shown blurred frames as the ground truth learns to keep blur.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from evlive.clock import reset_indices
from evlive.engine.inputs import network_inputs
from evlive.engine.timing.timing import Timing
from evlive.models.recipe import EventRecipe
from evlive.packets import Array, Frame
from evlive.recordings.recording import Recording

MAX_BLUR_PIXELS = 1.0  # of motion during the exposure
MARGIN_CELLS = 5  # flow is least sure around what moves
MAX_PASSAGES = 200  # of a recording; a run of the usual length uses fewer
SURVEYED_FRAMES = 600  # of a recording, shared among its passages
FLOW_ONLY = EventRecipe(normalisation="percentile", flow="fast")


@dataclass(frozen=True)
class RealInput:
    """How to open a recording, in any process."""

    path: Path
    camera: str | None = None
    bits: int | None = None
    bayer: str | None = None

    def open(self) -> Recording:
        return Recording(self.path, self.camera, self.bits, self.bayer)


@dataclass(frozen=True)
class Passage:
    """Consecutive frames on one clock."""

    source: RealInput
    timing: Timing
    numbers: range
    sharp_fraction: float  # of its pixels


def survey(
    source: RealInput, recording: Recording, timing: Timing, length: int, min_side: int
) -> list[Passage]:
    """Return passages of up to `length` frames, spread over the whole recording."""
    ranges = list(_ranges(recording, length))
    ranges = ranges[:: len(ranges) // MAX_PASSAGES + 1]
    passages = []
    for numbers in ranges:
        sampled = numbers[: max(SURVEYED_FRAMES // len(ranges), 2)]
        frames = [timing.corrected_frame(frame) for frame in recording.frames_at(sampled)]
        fits = frames and min(min(frame.size) for frame in frames) >= min_side
        fraction = float(np.mean([each.mean() for each in sharp_areas(frames)])) if fits else 0.0
        passages.append(Passage(source, timing, numbers, fraction))
    return passages


def sharp_areas(frames: Sequence[Frame]) -> list[Array]:
    """Return, for each frame, where the scene moved too little during the exposure to blur it.

    The speed is the higher of those since the frame before and up to the next. A frame that states
    no exposure is taken to be exposed throughout, and one that follows neither as all blurred.
    """
    steps = network_inputs(frames, FLOW_ONLY, frames[0].size)
    speeds: list[list[Array]] = [[] for _ in frames]  # in pixels a microsecond
    intervals_us = [0] * len(frames)
    for index, step in enumerate(steps):
        if not step.restart:
            interval_us = max(step.window.frame.middle_us - step.window.start_us, 1)
            for neighbour in index - 1, index:
                speeds[neighbour].append(np.hypot(*step.tensors["flow"]) / interval_us)
                intervals_us[neighbour] = interval_us
    return [_sharp_area(*each) for each in zip(frames, speeds, intervals_us, strict=True)]


def _sharp_area(frame: Frame, speeds: list[Array], interval_us: int) -> Array:
    if not speeds:
        return np.zeros(frame.size[::-1], bool)
    blur = np.max(speeds, axis=0) * (frame.exposure_us or interval_us)
    widened = cv2.dilate(blur, np.ones((MARGIN_CELLS, MARGIN_CELLS), np.uint8))
    return cv2.resize(widened, frame.size) <= MAX_BLUR_PIXELS


def _ranges(recording: Recording, length: int) -> Iterator[range]:
    resets = reset_indices(recording.frames["first_us"], ordered=True)
    for start, stop in pairwise([0, *resets.tolist(), recording.frame_count]):
        yield from (
            range(first, min(first + length, stop)) for first in range(start, stop - 1, length)
        )
