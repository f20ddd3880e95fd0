"""Films what the HDR network learns from: scenes that are too bright or too dark for the frames."""

import math
from dataclasses import replace
from functools import partial
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from evlive.engine.hdr.inputs import FLOOR, EventPlanes, window_planes
from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast
from evlive.engine.windows import Windower
from evlive.models.recipe import Tensors
from evlive.packets import Array, Frame, Size
from evlive.simulator.filming import Scene, film
from evlive.simulator.layers import Layer, LayeredScene, Motion
from evlive.simulator.lighting import FlickeringScene
from evlive.simulator.optics import Optics
from evlive.simulator.sensor import Sensor, SensorProfile
from trainer.data import cameras, motions, pictures
from trainer.data.chance import log_uniform, sometimes
from trainer.data.clips import GROUND_TRUTH, RING_CAPACITY, stack_small
from trainer.data.library import Library
from trainer.data.stream_faults import NO_FAULTS, StreamFaults

SCALE = 2
SPEEDS = {(0.15, 0.8): 0.27, (0.8, 4.5): 0.6, (4.5, 10.0): 0.13}  # pixels a frame
# The fractions of clips that have each of these.
SHADOWS, EVEN_LIGHT, ROOMS, BLANK_WALLS = 0.42, 0.45, 0.22, 0.2
OBJECTS, TRIPOD, LEVEL_PANS, PAUSES, STILL = 0.3, 0.55, 0.17, 0.13, 0.02
TIDY, LONG_EXPOSURES, UNEVEN_THRESHOLDS = 0.25, 0.2, 0.3
FEW = 0.3  # of the clips with objects
MAX_BLACK_LEVEL = 1.5 / 255  # what the stage leaves of a raised one


class WideSensor(Sensor):
    """It keeps each exposure as it was before the read-out clipped it."""

    def __init__(self, profile: SensorProfile, size: Size, rng: Generator) -> None:
        super().__init__(profile, size, rng)
        self.exposures: list[Array] = []

    def read_out(self, exposed: Array) -> Array:
        self.exposures.append(exposed)
        return super().read_out(exposed)


def film_clip(rng: Generator, library: Library, side: int, length: int, loops: bool) -> Tensors:
    """Return the network's inputs and the true log intensity, each as (frames, C, H, W)."""
    in_shadow = rng.random() < SHADOWS
    gain = 1 / log_uniform(rng, 12, 130) if in_shadow else log_uniform(rng, 3, 40)
    scene = _scene(rng, library, side, length, gain, loops)
    tidy = rng.random() < TIDY
    camera = cameras.random_camera(rng, LONG_EXPOSURES, side, tidy)
    if camera.lamp:
        scene = FlickeringScene(scene, camera.lamp, camera.shutter)
    sensor = WideSensor(_profile(rng, camera, gain), (side, side), rng)
    faults = NO_FAULTS if tidy else StreamFaults.random(rng, camera.rough)
    faults = replace(faults, events_kept=faults.events_kept or 1)
    packets = [
        faults.stamped(rng, each, each.image)
        if isinstance(each, Frame)
        else faults.thinned(rng, each)
        for each in islice(film(scene, sensor, camera.shutter), 2 * (length + loops))
    ]
    windows = list(Windower(capacity=RING_CAPACITY).run(packets))
    contrast = _as_fitted(rng, sensor.profile)
    events = EventPlanes(windows[0].frame)
    steps = [
        window_planes(
            events.update(replace(window, contrast=contrast)),
            window.frame.image,
            round(faults.ceiling),
        )
        | {GROUND_TRUTH: np.log(exposure.clip(0) + np.float32(FLOOR))[None]}
        for window, exposure in zip(windows, sensor.exposures, strict=True)
    ]
    return {name: stack_small([step[name] for step in steps[-length:]]) for name in steps[0]}


def _scene(
    rng: Generator, library: Library, side: int, length: int, gain: float, loops: bool
) -> Scene:
    speed = log_uniform(rng, *rng.choice(list(SPEEDS), p=list(SPEEDS.values())))
    speed *= rng.random() > STILL
    optics = Optics(blur=sometimes(rng, 0.7, 0.7))
    is_even = rng.random() < EVEN_LIGHT
    moved = motions.swaying(rng, length) if loops else partial(_random_motion, length=length)

    def layer(own_speed: float, opaque: bool) -> Layer:
        grey = pictures.random_picture(rng, library, 2 * side * SCALE, SCALE, ROOMS)
        if opaque and rng.random() < BLANK_WALLS:
            grey = _on_a_wall(rng, grey)
        darkest = log_uniform(rng, 0.015, 0.15)
        light = darkest + pictures.Tone(rng.uniform(0.4, 0.9), rng.uniform(1, 1.6)).light(grey)
        lit = 0 if is_even else pictures.random_outline(rng, light.shape, SCALE)
        # The optics would ring at so steep an edge, and give negative light.
        smooth = cv2.GaussianBlur(light * np.float32(gain) ** (1 - lit), (3, 3), 0.55)
        opacity = None if opaque else _objects(rng, light.shape)
        return Layer(smooth.astype(np.float32), SCALE, moved(rng, own_speed), opacity, optics)

    has_objects = rng.random() < OBJECTS
    layers = [layer(0 if has_objects and rng.random() < TRIPOD else speed, opaque=True)]
    if has_objects:
        layers.append(layer(speed * rng.uniform(0.4, 1.4), opaque=False))
    return LayeredScene(layers, (side, side))


def _objects(rng: Generator, shape: tuple[int, ...]) -> Array:
    """Return an opacity. Small objects leave most of the picture still."""
    outline = pictures.random_outline(rng, shape, SCALE)
    return outline * pictures.random_outline(rng, shape, SCALE) if rng.random() < FEW else outline


def _on_a_wall(rng: Generator, grey: Array) -> Array:
    """Keep a few pieces of a picture. Between them, nothing fires events."""
    wall = rng.uniform(60, 255) * pictures.resized(rng.uniform(0.85, 1, (3, 3)), *grey.shape[::-1])
    kept = pictures.random_outline(rng, grey.shape, 2 * SCALE)
    return np.rint(wall + kept * (grey - wall)).clip(0, 255).astype(np.uint8)


def _random_motion(rng: Generator, speed: float, length: int) -> Motion:
    motion = motions.random_motion(rng, speed)
    if rng.random() < LEVEL_PANS:
        motion = _levelled(motion)
    return _with_pause(rng, motion, length) if rng.random() < PAUSES else motion


def _levelled(motion: Motion) -> Motion:
    """Along a row of pixels, errors are never sheared apart, and can grow into streaks."""
    start = motion(0)
    return lambda time: (math.dist(motion(time)[:2], start[:2]), *start[1:])


def _with_pause(rng: Generator, motion: Motion, length: int) -> Motion:
    """It slows to a stop, and later goes on, or back."""
    stop = rng.uniform(0.15, 0.7) * length
    restart = stop + rng.uniform(0, 0.4) * length
    ease, direction = rng.uniform(0.2, 1.5), rng.choice([-1, 1])

    def since(time: float) -> float:
        return ease * math.log1p(math.exp(time / ease))

    return lambda time: motion(time - since(time - stop) + direction * since(time - restart))


def _profile(rng: Generator, camera: cameras.Camera, gain: float) -> SensorProfile:
    """A shorter exposure darkens the frames alone, so the events' floor falls beside theirs."""
    profile = camera.profile
    floor = log_uniform(rng, gain / 2, min(10 * gain, 1)) if gain < 1 else log_uniform(rng, 0.1, 2)
    uneven = log_uniform(rng, 0.7, 1.25) if rng.random() < UNEVEN_THRESHOLDS else 1
    return replace(
        profile,
        on_threshold=profile.on_threshold * uneven,
        off_threshold=profile.off_threshold / uneven,
        dark_level=profile.dark_level * floor,
        dark_lag_us=profile.dark_lag_us * floor,
        black_level=min(profile.black_level, MAX_BLACK_LEVEL),
    )


def _as_fitted(rng: Generator, profile: SensorProfile) -> Contrast:
    """Frames that are mostly clipped leave the thresholds unmeasured, or measured badly."""
    if rng.random() < 0.35:
        return USUAL_CONTRAST
    errors = np.exp(rng.normal(-0.05, 0.15) + rng.normal(0, 0.04, 2)).tolist()
    return Contrast(profile.on_threshold * errors[0], profile.off_threshold * errors[1])
