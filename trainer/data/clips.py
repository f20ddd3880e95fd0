"""Clips that the simulated sensor films, as the tensors that a network takes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
import torch
from numpy.random import Generator

from evlive.engine.inputs import network_inputs
from evlive.models.recipe import EventRecipe
from evlive.packets import Array, Frame
from evlive.simulator.filming import Scene, film
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.data import cameras, scenes
from trainer.data.library import Library
from trainer.recipe import DataRecipe

# Wild blur is beyond repair, but a network that has never met any draws speckle and grids on it.
KINDS = {"still": 0.05, "sway": 0.15, "slow": 0.36, "fast": 0.38, "wild": 0.06}
LOOPING = "still", "sway"  # these end as they begin
# In sensor pixels a frame.
SPEEDS = {"sway": (0.2, 2.5), "slow": (0.15, 2.5), "fast": (2.5, 11.0), "wild": (11.0, 36.0)}
GRAIN_SHARE = 0.45  # of the pictures in swaying scenes
EVENTLESS_SHARE = 0.07
DROPPING_SHARE = 0.12  # of clips that lose frames, as in a busy viewer
FLICKERING_SHARE = 0.06  # of clips whose exposure varies from frame to frame
RING_CAPACITY = 1_000_000
# Scenes are at least this much finer than the sensor. Drawn at x2, they would be softer, and alias
# less, than what a camera with such coarse pixels sees.
MIN_SCENE_SCALE = 4


@dataclass(frozen=True)
class Clip:
    """Arrays are (T, C, H, W)."""

    tensors: dict[str, Array]
    truth: Array
    kind: str

    def __len__(self) -> int:
        return len(self.truth)

    def index_at(self, position: int) -> int:
        """Past its end, a clip goes round again if it can, and otherwise stays there."""
        last = len(self) - 1
        if self.kind in LOOPING and position > last > 0:
            return (position - 1) % last + 1
        return min(position, last)


ClipMaker = Callable[[Generator], Clip]


def stack_small(arrays: list[Array]) -> Array:
    """Half precision doubles the clips that a pool can hold."""
    return torch.from_numpy(np.stack(arrays)).half().numpy()


def encode_clip(
    packets: Iterable[Frame | Array], truth: list[Array], recipe: EventRecipe, scale: int, kind: str
) -> Clip:
    """`truth` has a grey image between 0 and 1 for each frame."""
    size = truth[0].shape[1] // scale, truth[0].shape[0] // scale
    steps = [each.tensors for each in network_inputs(packets, recipe, size, capacity=RING_CAPACITY)]
    tensors = {name: stack_small([step[name] for step in steps]) for name in steps[0]}
    tensors.pop("sharpen", None)
    return Clip(tensors, stack_small([image.clip(0, 1)[None] for image in truth]), kind)


@dataclass(frozen=True)
class SensorClips:
    library: Library
    data: DataRecipe
    recipe: EventRecipe
    scale: int
    measured: dict[str, float] | None = None  # a calibrated sensor's numbers
    only: str = ""  # one of KINDS, instead of a mix

    def __call__(self, rng: Generator) -> Clip:
        side, length = self.data.clip_side, self.data.clip_frames
        kind, scene = self._scene(rng)
        shutter = cameras.random_shutter(rng, fast=kind in ("fast", "wild"))
        sensor = Sensor(self._profile(rng), (side, side), rng)
        filmed = list(islice(film(scene, sensor, shutter), 2 * length))
        with_events = rng.random() > EVENTLESS_SHARE
        keep = 0.6 if rng.random() < DROPPING_SHARE else 1.0
        flicker = 0.06 * (rng.random() < FLICKERING_SHARE)
        limits = self._limits(rng, scene)
        packets: list[Frame | Array] = []
        truth: list[Array] = []
        truth_size = side * self.scale, side * self.scale
        for index, (frame, events) in enumerate(zip(filmed[::2], filmed[1::2], strict=True)):
            assert isinstance(frame, Frame)
            if index in (0, length - 1) or rng.random() < keep:
                gain = np.float32(1 + flicker * rng.standard_normal())
                image = np.rint(frame.image * gain).clip(*limits).astype(np.uint8)
                packets.append(replace(frame, image=image))
                sharp = gain * scene.truth(index).clip(0, 1)
                truth.append(cv2.resize(sharp, truth_size, interpolation=cv2.INTER_AREA))
            if with_events:
                packets.append(events)
        return encode_clip(packets, truth, self.recipe, self.scale, kind)

    def _scene(self, rng: Generator) -> tuple[str, Scene]:
        library, side, scale = self.library, self.data.clip_side, max(self.scale, MIN_SCENE_SCALE)
        if (
            library.footage
            and not self.only
            and (not library.photos or rng.random() < self.data.footage_share)
        ):
            return "footage", scenes.footage_scene(rng, library, side, scale, self.data.clip_frames)
        kind = self.only or str(rng.choice(list(KINDS), p=list(KINDS.values())))
        speed = scenes.log_uniform(rng, *SPEEDS[kind]) if kind in SPEEDS else 0.0
        if kind != "sway":
            return kind, scenes.layered_scene(rng, library, side, scale, speed)
        move = scenes.swaying(rng, period=max(self.data.clip_frames - 1, 1))
        return kind, scenes.layered_scene(rng, library, side, scale, speed, move, GRAIN_SHARE)

    def _profile(self, rng: Generator) -> SensorProfile:
        # A camera's numbers move with light and temperature, so even measured ones vary.
        near = {key: value * rng.uniform(0.8, 1.25) for key, value in (self.measured or {}).items()}
        return replace(cameras.random_profile(rng), **near)

    def _limits(self, rng: Generator, scene: Scene) -> tuple[float, float]:
        """Return the grey levels at which frames clip, while the events and the truth do not."""
        if rng.random() >= self.data.clipped_share:
            return 0, 255
        shares = rng.uniform(5, 35), rng.uniform(80, 100)
        dark, bright = np.percentile(255 * scene.irradiance(0), shares).clip(0, 255)
        return float(dark), float(bright)
