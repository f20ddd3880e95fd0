"""Clips that a random camera films of a random scene."""

from dataclasses import dataclass, replace
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from evlive.models.recipe import EventRecipe
from evlive.packets import Array, Frame
from evlive.simulator.filming import Scene, film
from evlive.simulator.lighting import FlickeringScene
from evlive.simulator.optics import Optics
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.data import cameras, motions, scenes
from trainer.data.chance import log_uniform
from trainer.data.clips import FOOTAGE, LOOPING, Clip, encode_clip
from trainer.data.library import Library
from trainer.data.stream_faults import NO_FAULTS, StreamFaults
from trainer.recipe import DataRecipe

KINDS = {"sway": 0.11, "slow": 0.34, "fast": 0.35, "wild": 0.2}  # of scenes that move
LONG_EXPOSURES = {"fast": 0.75, "wild": 0.85}  # their fraction; it is 0.3 for the other kinds
WILD_FRAMES = 12  # these take long to film, and the scene leaves the picture sooner than that
# In sensor pixels a frame.
SPEEDS = {"sway": (0.2, 2.5), "slow": (0.15, 2.5), "fast": (3.0, 12.0), "wild": (12.0, 36.0)}
SWAY_GRAIN_FRACTION = 0.35  # of the pictures in swaying scenes
SHARPEN_FRACTIONS = 0.45, 0.25, 0.3  # of clips with none, with all, and with a part of it
# Scenes are at least this much finer than the sensor. Drawn at x2, they would be softer, and alias
# less, than what a camera with such coarse pixels sees.
MIN_SCENE_SCALE = 4


@dataclass(frozen=True)
class SimulatedClips:
    library: Library
    data: DataRecipe
    recipe: EventRecipe
    scale: int
    measured: dict[str, float] | None = None  # a calibrated sensor's numbers
    only: str = ""  # one kind, instead of a mix

    def __call__(self, rng: Generator) -> Clip:
        side = self.data.clip_side
        kind = self._kind(rng)
        tidy = rng.random() < self.data.tidy_share
        optics = cameras.tidy_optics(rng) if tidy else cameras.random_optics(rng, _sharpen(rng))
        optics = replace(optics, sharpen=optics.sharpen * self.recipe.sharpen)
        scene = self._scene(rng, kind, optics)
        camera = cameras.random_camera(rng, LONG_EXPOSURES.get(kind, 0.3), side, tidy)
        if camera.lamp and kind not in (FOOTAGE, *LOOPING):
            scene = FlickeringScene(scene, camera.lamp, camera.shutter)
        sensor = Sensor(self._near_measured(rng, camera.profile), (side, side), rng)
        length = self.data.clip_frames
        length = min(length, WILD_FRAMES) if kind == "wild" else length
        filmed = list(islice(film(scene, sensor, camera.shutter), 2 * length))
        faults = NO_FAULTS if tidy else StreamFaults.random(rng, camera.rough)
        packets, ground_truths = self._delivered(
            rng, filmed, scene, sensor.profile.black_level, faults
        )
        timing = faults.as_fitted(rng, sensor.profile, float(np.mean(ground_truths[0])))
        return encode_clip(packets, ground_truths, self.recipe, side, kind, optics.sharpen, timing)

    def _kind(self, rng: Generator) -> str:
        if self.only:
            return self.only
        footage_share = self.data.footage_share if self.library.photos else 1
        if self.library.footage and rng.random() < footage_share:
            return FOOTAGE
        still = self.data.still_share
        chances = [still, *((1 - still) * each for each in KINDS.values())]
        return str(rng.choice(["still", *KINDS], p=chances))

    def _scene(self, rng: Generator, kind: str, optics: Optics) -> Scene:
        stage = rng, self.library, self.data.clip_side, max(self.scale, MIN_SCENE_SCALE)
        if kind == FOOTAGE:
            return scenes.footage_scene(*stage, max(self.data.clip_frames, 2), optics)
        speed = log_uniform(rng, *SPEEDS[kind]) if kind in SPEEDS else 0.0
        striped = self.data.striped_share
        if kind != "sway":
            return scenes.layered_scene(*stage, speed, optics=optics, striped=striped)
        period = max(self.data.clip_frames - 1, 1)
        move = motions.swaying(rng, period)
        return scenes.layered_scene(
            *stage, speed, move, SWAY_GRAIN_FRACTION, optics, period, striped
        )

    def _near_measured(self, rng: Generator, profile: SensorProfile) -> SensorProfile:
        # A camera's numbers move with light and temperature, so even measured ones vary.
        near = {key: value * rng.uniform(0.8, 1.25) for key, value in (self.measured or {}).items()}
        return replace(profile, **near)  # type: ignore[arg-type]

    def _delivered(
        self,
        rng: Generator,
        filmed: list[Frame | Array],
        scene: Scene,
        black_level: float,
        faults: StreamFaults,
    ) -> tuple[list[Frame | Array], list[Array]]:
        """Return the packets that reach the engine, and the ground truth of their frames."""
        packets: list[Frame | Array] = []
        ground_truths: list[Array] = []
        darkest, brightest = self._limits(rng, scene)
        ground_truth_size = (self.data.clip_side * self.scale,) * 2
        for index, (frame, events) in enumerate(zip(filmed[::2], filmed[1::2], strict=True)):
            assert isinstance(frame, Frame) and isinstance(events, np.ndarray)
            if index in (0, len(filmed) // 2 - 1) or rng.random() < faults.frames_kept:
                gain = np.float32(1 + faults.hunting * rng.standard_normal())
                image = np.rint(frame.image * gain).clip(darkest, min(brightest, faults.ceiling))
                packets.append(faults.stamped(rng, frame, image.astype(np.uint8)))
                light = (scene.ground_truth(index) + np.float32(black_level)).clip(0, 1)
                ground_truth = np.minimum(gain * light, np.float32(faults.ceiling / 255))
                ground_truths.append(
                    cv2.resize(ground_truth, ground_truth_size, interpolation=cv2.INTER_AREA)
                )
            packets.append(faults.thinned(rng, events))
        return packets, ground_truths

    def _limits(self, rng: Generator, scene: Scene) -> tuple[float, float]:
        """Return the grey levels at which frames clip, while events and ground truth do not."""
        if rng.random() >= self.data.clipped_share:
            return 0, 255
        fractions = rng.uniform(5, 35), rng.uniform(80, 100)
        darkest, brightest = np.percentile(255 * scene.irradiance(0), fractions).clip(0, 255)
        return float(darkest), float(brightest)


def _sharpen(rng: Generator) -> float:
    return float(rng.choice([0, 1, rng.uniform(0.2, 0.8)], p=SHARPEN_FRACTIONS))
