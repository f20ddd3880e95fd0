"""Clips from real recordings: a reduced copy is the input, and the original is its ground truth."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise, takewhile

import cv2
import numpy as np
from numpy.random import Generator

from evlive.engine.windows import Window, Windower
from evlive.images import grey
from evlive.models.recipe import FLOW_STRIDE, EventRecipe
from evlive.packets import Array, Frame, Size, events_between, join_events, pick_events
from evlive.playback import timed_packets
from evlive.recordings.recording import Recording
from trainer.data.clips import USABLE, Clip, encode_clip, stack_small
from trainer.data.passages import Passage, RealInput, sharp_areas

KIND = "real"
PLACES_TRIED = 4  # for the crop with the most that is sharp


def merge_events(events: Array, size: Size, scale: int) -> Array:
    """Integrate and fire: a large pixel fires when its small ones average one threshold."""
    x, y = events["x"] // scale, events["y"] // scale
    inside = np.flatnonzero((x >= 0) & (x < size[0]) & (y >= 0) & (y < size[1]))
    pixels = (y.astype(np.intp) * size[0] + x)[inside]
    order = inside[np.argsort(pixels, kind="stable")]
    counts = np.bincount(pixels, minlength=size[0] * size[1])
    starts = counts.cumsum() - counts
    signs = 2 * events["polarity"].astype(int) - 1
    charge = np.zeros(len(counts), int)
    fires = np.zeros(len(events), bool)
    active = np.flatnonzero(counts)
    for rank in range(counts.max(initial=0)):  # every pixel's first event, then every second one
        active = active[counts[active] > rank]
        current = order[starts[active] + rank]
        charge[active] += signs[current]
        full = np.abs(charge[active]) >= scale**2
        fires[current[full]] = True
        charge[active[full]] = 0
    merged = pick_events(events, fires)
    merged["x"] //= scale
    merged["y"] //= scale
    return merged


@dataclass(frozen=True)
class ReducedClips:
    passages: Sequence[Passage]
    recipe: EventRecipe
    scale: int
    side: int  # of the reduced copy

    def __call__(self, rng: Generator) -> Clip:
        weights = np.array([each.sharp_fraction * len(each.numbers) for each in self.passages])
        windows = _windows(self.passages[rng.choice(len(weights), p=weights / weights.sum())])
        frames = [window.frame for window in windows]
        sharp = np.stack(sharp_areas(frames))
        extent = self.side * self.scale
        places = rng.integers(np.subtract(frames[0].size, extent) + 1, size=(PLACES_TRIED, 2))

        def cut(image: Array, place: Array) -> Array:
            left, top = place
            return image[..., top : top + extent, left : left + extent]

        place = max(places, key=lambda place: cut(sharp, place).sum())
        originals = [cut(grey(frame.image), place) for frame in frames]
        small = [
            replace(frame, image=_reduced(image, self.side), position=(0, 0))
            for frame, image in zip(frames, originals, strict=True)
        ]
        events = _events(windows)
        events["x"] -= place[0]
        events["y"] -= place[1]
        packets: list[Frame | Array] = [
            merge_events(events, (self.side, self.side), self.scale),
            *small,
        ]
        ground_truths = [image / np.float32(255) for image in originals]
        # The originals keep the lens's blur, so these clips are for `sharpen` 0.
        clip = encode_clip(packets, ground_truths, self.recipe, self.side, KIND)
        cells = self.side // FLOW_STRIDE
        usable = [_reduced(255 * each.view(np.uint8), cells) == 255 for each in cut(sharp, place)]
        return replace(clip, planes=clip.planes | {USABLE: stack_small(usable)[:, None]})


@cache
def _opened(source: RealInput, process: int) -> Recording:
    # Once in each process, since forked ones would share a file position.
    return source.open()


def _windows(passage: Passage) -> list[Window]:
    """Cut as the engine cuts them, up to where it would start afresh, as at a reset clock."""
    recording = _opened(passage.source, os.getpid())
    packets = timed_packets(recording, passage.timing, passage.numbers.start, passage.numbers.stop)
    windows = Windower(recording.info.size, timing=passage.timing).run(packets)
    return [next(windows), *takewhile(lambda window: not window.first, windows)]


def _events(windows: Sequence[Window]) -> Array:
    """Windows overlap by half an exposure; this has each event once."""
    later = [
        events_between(window.events, before.frame.end_us, window.frame.end_us)
        for before, window in pairwise(windows)
    ]
    return join_events([windows[0].events, *later])


def _reduced(image: Array, side: int) -> Array:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
