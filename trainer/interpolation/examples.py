"""Films what the network learns from: pairs of upscaled frames, and the target between them.

No model runs here. A mix of the sharp scene and the blurred frame stands in for all of them, from
bicubic to a perfect one, and the target is what the same mix would show at the instant, with less
motion blur.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice, pairwise

import cv2
import numpy as np
from numpy.random import Generator

from evlive import images
from evlive.engine.interpolation.inputs import NetworkInputs
from evlive.engine.interpolation.log_intensity import BLUR_KEPT
from evlive.engine.windows import Window, Windower
from evlive.models.recipe import Tensors
from evlive.packets import NO_EVENTS, Array, Frame, join_events, pick_events
from evlive.simulator.filming import Scene, Shutter, film
from evlive.simulator.lighting import FlickeringScene
from evlive.simulator.sensor import Sensor
from trainer.data import cameras
from trainer.data.chance import log_uniform
from trainer.data.library import Library
from trainer.data.stream_faults import StreamFaults
from trainer.interpolation.scenes import SCALE, SIDE, random_scene

FRAMES, INSTANTS = 4, 3  # of a clip, and between two of them
BLIND_FRACTION, HOLE_FRACTION, DEAD_AREA_FRACTION = 0.05, 0.08, 0.05
SLOW_SHADOWS_FRACTION = 0.35  # of the scenes with balls
UNEVEN_FRACTION = 0.35
LEAST_SPEED = 4.0  # so that even a slow scene is rendered several times a frame
RING_EVENTS = 500_000
OF_INSTANTS = "events", "guesses", "facts", "pixels", "target", "phase"


class Remembered:
    """A scene that keeps the light it has given, so that any exposure can be made afterwards."""

    def __init__(self, scene: Scene, least_speed: float) -> None:
        self._scene = scene
        self._least_speed = least_speed
        self._lights: dict[float, Array] = {}

    def irradiance(self, time: float) -> Array:
        self._lights[time] = self._scene.irradiance(time)
        return self._lights[time]

    def ground_truth(self, time: float) -> Array:
        return self._scene.ground_truth(time)

    def speed(self, time: float) -> float:
        return max(self._scene.speed(time), self._least_speed)

    def exposed(self, time: float, length: float) -> Array:
        times = np.array(list(self._lights))
        moments = time + length * np.linspace(-0.49, 0.49, 50)
        places = np.interp(moments, times, np.arange(len(times)))
        weights = (1 - np.abs(places[:, None] - np.arange(len(times)))).clip(0).mean(0)
        lights = zip(weights.tolist(), self._lights.values(), strict=True)
        return np.sum([weight * light for weight, light in lights if weight], axis=0)


class StandIn:
    """Upscales a remembered scene as some model would, with some camera's noise."""

    def __init__(self, rng: Generator, scene: Remembered, shutter: Shutter) -> None:
        self._rng = rng
        self._scene = scene
        self._exposure = shutter.exposure_us / shutter.period_us
        self._skill = float(rng.choice([0, rng.uniform(0.4, 1)], p=[0.15, 0.85]))
        self._noise = log_uniform(rng, 0.3, 2.5)
        self._pattern = rng.normal(0, rng.uniform(0, 1.5) * (rng.random() < 0.3), (SIDE, SIDE))
        self._black = rng.uniform(0, 15) * (rng.random() < 0.2)
        hunting = 0.08 * (rng.random() < 0.1)  # auto-exposure, or a lamp and a short exposure
        self._gains = 255 * np.exp(rng.normal(0, hunting, FRAMES))

    def ideal(self, time: float, blur: float = 1) -> Array:
        sharp = cv2.GaussianBlur(self._scene.ground_truth(time), (5, 5), 0.25 * SCALE)
        blurred = images.enlarged(self._scene.exposed(time, blur * self._exposure), SCALE)
        gain = np.interp(time, range(FRAMES), self._gains)
        mixed = cv2.addWeighted(
            sharp, gain * self._skill, blurred, gain * (1 - self._skill), self._black
        )
        return mixed.clip(0, 255)

    def upscaled(self, index: int) -> Array:
        noise = self._rng.normal(self._pattern, self._noise).astype(np.float32)
        return (
            np.rint(self.ideal(index) + images.enlarged(noise, SCALE)).clip(0, 255).astype(np.uint8)
        )


def film_pairs(rng: Generator, library: Library) -> list[Tensors]:
    """Each has two upscaled frames, the network's inputs, and a sample of the target in each pixel.

    The tensors that are named in OF_INSTANTS have a first axis for the pair's instants.
    """
    layers, speed, has_balls = random_scene(rng, library)
    scene = Remembered(layers, max(1.2 * speed, LEAST_SPEED))
    camera = cameras.random_camera(rng, long_fraction=0.3, side=SIDE)
    if has_balls and rng.random() < SLOW_SHADOWS_FRACTION:
        # Events then trail a dark thing, and go on after a frame has shown it gone.
        slow = replace(camera.profile, dark_lag_us=log_uniform(rng, 1500, 12_000))
        camera = replace(camera, profile=slow)
    windows = _windows(rng, scene, camera)
    stand_in = StandIn(rng, scene, camera.shutter)
    upscaled = [stand_in.upscaled(index) for index in range(FRAMES)]
    lumas = [cv2.resize(each, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for each in upscaled]
    pairs = []
    for index, (before, after) in enumerate(pairwise(windows)):
        inputs = NetworkInputs(lumas[index], lumas[index + 1], before, after)
        fractions = 0.03 + 0.94 * (np.arange(INSTANTS) + rng.random(INSTANTS)) / INSTANTS
        instants = [
            inputs.at(fraction) | _samples(rng, stand_in.ideal(index + fraction, BLUR_KEPT))
            for fraction in fractions.tolist()
        ]
        pair = instants[0] | {
            name: np.stack([each[name] for each in instants]) for name in OF_INSTANTS
        }
        frames = {
            "upscaled early": upscaled[index][None],
            "upscaled late": upscaled[index + 1][None],
        }
        pairs.append({name: each.astype(np.float16) for name, each in pair.items()} | frames)
    return pairs


def _samples(rng: Generator, target: Array) -> Tensors:
    """The `phase` says where in each pixel they lie: x and y from its centre."""
    phase = rng.integers(SCALE, size=2)
    return {
        "target": target[None, phase[1] :: SCALE, phase[0] :: SCALE],
        "phase": ((phase + 0.5) / SCALE - 0.5).reshape(2, 1, 1),
    }


def _windows(rng: Generator, scene: Scene, camera: cameras.Camera) -> list[Window]:
    if camera.lamp:
        scene = FlickeringScene(scene, camera.lamp, camera.shutter)
    sensor = Sensor(camera.profile, (SIDE, SIDE), rng)
    # The events' offset from the frames is known only so well.
    early_us = round(rng.normal(0, 0.05 * camera.shutter.period_us)) * (rng.random() < 0.3)
    packets = [
        replace(each, timestamp_us=each.timestamp_us - early_us)
        if isinstance(each, Frame)
        else each
        for each in islice(film(scene, sensor, camera.shutter), 2 * FRAMES)
    ]
    if rng.random() < UNEVEN_FRACTION:
        packets = _delayed_unevenly(rng, packets)
    faults = replace(StreamFaults.random(rng, camera.rough), events_kept=1)
    brightness = next(float(each.image.mean()) for each in packets if isinstance(each, Frame)) / 255
    timing = faults.as_fitted(rng, camera.profile, brightness)
    windows = list(Windower(timing=timing, capacity=RING_EVENTS).run(packets))
    if rng.random() < BLIND_FRACTION:
        return [replace(window, events=NO_EVENTS) for window in windows]
    is_lost = _random_losses(rng, camera.shutter)
    return [
        replace(each, events=pick_events(each.events, ~is_lost(each.events))) for each in windows
    ]


def _delayed_unevenly(rng: Generator, packets: list[Frame | Array]) -> list[Frame | Array]:
    """In dim light each pixel has a delay of its own, which frays a fast edge."""
    events = join_events([each for each in packets if not isinstance(each, Frame)])
    delays_us = rng.normal(0, log_uniform(rng, 700, 3500), (SIDE, SIDE)).astype(np.int64)
    events["timestamp"] += delays_us[events["y"], events["x"]]
    in_order = pick_events(events, events["timestamp"].argsort(kind="stable"))
    return [*(each for each in packets if isinstance(each, Frame)), in_order]


def _random_losses(rng: Generator, shutter: Shutter) -> Callable[[Array], Array]:
    """Dropped messages leave holes in time, and a busy link or a region of interest in space."""
    cycle_us, offset_us = shutter.period_us * rng.uniform([1, 0], [2, 2])
    hole_us = cycle_us * log_uniform(rng, 0.03, 0.5) * (rng.random() < HOLE_FRACTION)
    x, y = rng.uniform(0, SIDE, 2)
    reach_x, reach_y = rng.uniform(8, SIDE / 1.5, 2) * (rng.random() < DEAD_AREA_FRACTION)
    return lambda events: (
        ((events["timestamp"] + offset_us) % cycle_us < hole_us)
        | ((np.abs(events["x"] - x) < reach_x) & (np.abs(events["y"] - y) < reach_y))
    )
