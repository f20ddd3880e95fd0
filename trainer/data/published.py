"""Clips with the papers' own degradation: sharp, noiseless bicubic frames and ideal events."""

import math
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator

from evlive.engine.tensors.from_frames import frame_tensor
from evlive.errors import EvliveError
from evlive.models.recipe import EventRecipe
from evlive.packets import Array
from evlive.simulator.filming import Shutter, film
from evlive.simulator.footage import FootageScene
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.data.clips import FOOTAGE, GROUND_TRUTH, Clip, encode_clip, stack_small
from trainer.data.library import Library
from trainer.data.scenes import there_and_back
from trainer.recipe import DataRecipe

# What ESIM simulates: a threshold and nothing else.
IDEAL = SensorProfile(
    on_threshold=0.2,
    off_threshold=0.2,
    threshold_spread=0,
    threshold_jitter=0,
    dark_level=0.01,
    lag_us=0,
    refractory_us=0,
    background_hz=0,
    hot_fraction=0,
    read_noise=0,
)


def reduce_bicubic(images: Array, scale: int) -> Array:
    """The antialiased bicubic reduction of the benchmarks, on (T, C, H, W)."""
    planes = torch.from_numpy(images).float()
    return F.interpolate(planes, scale_factor=1 / scale, mode="bicubic", antialias=True).numpy()


@dataclass(frozen=True)
class PublishedClips:
    library: Library
    data: DataRecipe
    recipe: EventRecipe
    scale: int

    def __post_init__(self) -> None:
        if not self.library.footage:
            raise EvliveError("the published recipes need two or more videos or frame sequences")

    def __call__(self, rng: Generator) -> Clip:
        ground_truth = np.stack(
            [frame_tensor(picture, self.recipe) for picture in self._pictures(rng)]
        )
        frames = np.rint(255 * reduce_bicubic(ground_truth, self.scale).clip(0, 1)) / np.float32(
            255
        )
        fine = self.data.degradation == "bicubic-fine-events"
        greys = list((ground_truth if fine else frames).mean(axis=1))
        sensor = Sensor(IDEAL, greys[0].shape[::-1], rng)
        packets = islice(
            film(FootageScene(greys, 1), sensor, Shutter(exposure_us=0)), 2 * len(greys)
        )
        clip = encode_clip(packets, greys, self.recipe, len(greys[0]), FOOTAGE)
        events = {
            name: clip.planes[name] for name in clip.planes if name not in ("frame", GROUND_TRUTH)
        }
        if fine:
            events = {
                name: stack_small(list(reduce_bicubic(each, self.scale)))
                for name, each in events.items()
            }
        pictures = {
            "frame": stack_small(list(frames)),
            GROUND_TRUTH: stack_small(list(ground_truth)),
        }
        return Clip(events | pictures, replace(clip.outline, side=self.data.clip_side))

    def _pictures(self, rng: Generator) -> list[Array]:
        footage = self.library.footage[rng.integers(len(self.library.footage))]
        length = self.data.clip_frames
        first = int(rng.integers(max(footage.length - length, 0) + 1))
        run = footage.run(first, length, colour=self.recipe.colours == 3)
        extent = self.data.clip_side * self.scale
        if (zoom := extent / min(run[0].shape[:2])) > 1:
            size = math.ceil(run[0].shape[1] * zoom), math.ceil(run[0].shape[0] * zoom)
            run = [cv2.resize(picture, size, interpolation=cv2.INTER_CUBIC) for picture in run]
        top, left = (rng.integers(side - extent + 1) for side in run[0].shape[:2])
        return there_and_back(
            [each[top : top + extent, left : left + extent] for each in run], length
        )
