"""Clips from real recordings: a reduced copy is the input, and the original is its truth."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from evlive.images import grey
from evlive.models.recipe import EventRecipe
from evlive.packets import Array, Frame, Size, join_events, pick_events
from evlive.recordings.recording import Recording
from trainer.data.clips import Clip, encode_clip

KIND = "real"


def merge_events(events: Array, size: Size, scale: int) -> Array:
    """Integrate and fire: a large pixel fires when its small ones average one threshold."""
    x, y = events["x"] // scale, events["y"] // scale
    inside = np.flatnonzero((x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1]))
    pixels = (y.astype(np.intp) * size[0] + x)[inside]
    order = inside[np.argsort(pixels, kind="stable")]
    counts = np.bincount(pixels, minlength=size[0] * size[1])
    starts, signs = counts.cumsum() - counts, 2 * events["polarity"].astype(int) - 1
    charge, fires = np.zeros(len(counts), int), np.zeros(len(events), bool)
    active = np.flatnonzero(counts)
    for rank in range(counts.max(initial=0)):  # every pixel's first event, then every second one
        active = active[counts[active] > rank]
        current = order[starts[active] + rank]
        charge[active] += signs[current]
        full = np.abs(charge[active]) >= scale**2
        fires[current[full]], charge[active[full]] = True, 0
    merged = pick_events(events, fires)
    merged["x"] //= scale
    merged["y"] //= scale
    return merged


@cache
def _opened(path: Path, camera: str | None, process: int) -> Recording:
    # Once in each process, since forked ones would share a file position.
    return Recording(path, camera)


@dataclass(frozen=True)
class ReducedClips:
    parts: Sequence[tuple[Path, range]]  # the frames that may be used
    camera: str | None
    recipe: EventRecipe
    scale: int
    length: int

    def __call__(self, rng: Generator) -> Clip:
        lengths = np.array([len(numbers) for _, numbers in self.parts])
        path, numbers = self.parts[rng.choice(len(lengths), p=lengths / lengths.sum())]
        first = numbers[rng.integers(max(len(numbers) - self.length, 0) + 1)]
        packets = list(
            _opened(path, self.camera, os.getpid()).packets(
                first, min(first + self.length, numbers.stop)
            )
        )
        frames = [each for each in packets if isinstance(each, Frame)]
        frames = [
            each
            for each in frames
            if (each.size, each.position) == (frames[0].size, frames[0].position)
        ]
        # Each shift of the blocks gives another reduced copy.
        left, top = rng.integers(self.scale, size=2).tolist()
        width, height = size = reduced_size(frames[0].size, self.recipe, self.scale)
        events = join_events([each for each in packets if isinstance(each, np.ndarray)])
        events["x"] -= frames[0].position[0] + left
        events["y"] -= frames[0].position[1] + top
        truth = [
            grey(each.image)[top:, left:][: height * self.scale, : width * self.scale]
            for each in frames
        ]
        small = [
            replace(
                frame, image=cv2.resize(image, size, interpolation=cv2.INTER_AREA), position=(0, 0)
            )
            for frame, image in zip(frames, truth, strict=True)
        ]
        light = [image / np.float32(255) for image in truth]
        return encode_clip(
            [merge_events(events, size, self.scale), *small], light, self.recipe, self.scale, KIND
        )


def reduced_size(size: Size, recipe: EventRecipe, scale: int) -> Size:
    width, height = (
        (side - scale + 1) // scale // recipe.multiple * recipe.multiple for side in size
    )
    return width, height
