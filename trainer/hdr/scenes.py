"""Random scenes for the HDR network: walls, wires and objects, in uneven light."""

import math
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from evlive.packets import Array
from evlive.simulator.filming import Scene
from evlive.simulator.layers import Layer, LayeredScene, Motion
from evlive.simulator.optics import Optics
from trainer.data import motions, pictures
from trainer.data.chance import log_uniform, sometimes
from trainer.data.library import Library

SCALE = 2
SPEEDS = {(0.15, 0.7): 0.2, (0.7, 4.5): 0.68, (4.5, 10.0): 0.12}  # pixels a frame
# The fractions of scenes that have each of these.
EVEN_LIGHT, ROOMS, BLANK_WALLS, WIRES, MARKERS = 0.45, 0.3, 0.25, 0.35, 0.15
OBJECTS, LEVEL_PANS, PAUSES, STILL = 0.35, 0.27, 0.13, 0.02
TRIPOD, ONE_OBJECT, WELL_LIT = 0.7, 0.65, 0.4  # of those with objects
STOPS = 0.25  # of the tripods; the others never moved


def random_scene(
    rng: Generator, library: Library, side: int, length: int, gain: float, loops: bool
) -> Scene:
    speed = log_uniform(rng, *rng.choice(list(SPEEDS), p=list(SPEEDS.values())))
    speed *= rng.random() > STILL
    optics = Optics(blur=sometimes(rng, 0.7, 0.7))
    is_even = rng.random() < EVEN_LIGHT
    moved = motions.swaying(rng, length) if loops else partial(_random_motion, length=length)

    def layer(motion: Motion, opaque: bool) -> Layer:
        grey = pictures.random_picture(rng, library, 2 * side * SCALE, SCALE, ROOMS)
        if opaque and rng.random() < BLANK_WALLS:
            grey = _on_a_wall(rng, grey)
        if rng.random() < WIRES:
            grey = _with_wires(rng, grey)
        if rng.random() < MARKERS:
            grey = pictures.with_markers(rng, grey, SCALE)
        darkest = log_uniform(rng, 0.015, 0.15)
        light = darkest + pictures.Tone(rng.uniform(0.4, 0.9), rng.uniform(1, 1.6)).light(grey)
        lit = 0 if is_even else pictures.random_outline(rng, light.shape, SCALE)
        lit = 1 if not opaque and rng.random() < WELL_LIT else lit
        # The optics would ring at so steep an edge, and give negative light.
        smooth = cv2.GaussianBlur(light * np.float32(gain) ** (1 - lit), (3, 3), 0.55)
        opacity = None if opaque else _objects(rng, light.shape)
        return Layer(smooth.astype(np.float32), SCALE, motion, opacity, optics)

    has_objects = rng.random() < OBJECTS
    pan = moved(rng, speed)
    if has_objects and rng.random() < TRIPOD:
        stops = not loops and rng.random() < STOPS
        pan = _stopped(pan, rng.uniform(0.2, 0.4) * length if stops else -1)
    layers = [layer(pan, opaque=True)]
    if has_objects:
        passing = moved(rng, speed * rng.uniform(0.4, 1.4))
        layers.append(layer(_centred(passing, rng.uniform(0.2, 0.7) * length), opaque=False))
    return LayeredScene(layers, (side, side))


def _objects(rng: Generator, shape: tuple[int, ...]) -> Array:
    """Return an opacity. A single object leaves most of the picture still."""
    outline = pictures.random_outline(rng, shape, SCALE)
    if rng.random() > ONE_OBJECT:
        return outline
    y, x = np.indices(shape, np.float32)
    right, down = (rng.uniform(0.35, 0.65, 2) * shape[::-1]).tolist()
    width, height = (SCALE * log_uniform(rng, 4, 24) for _ in range(2))
    power = float(rng.choice([2, 8]))  # round or boxy
    across, along = np.abs((x - right) / width), np.abs((y - down) / height)
    radius = (across**power + along**power) ** (1 / power)
    return ((1 - radius) * min(width, height)).clip(0, 1)


def _on_a_wall(rng: Generator, grey: Array) -> Array:
    """Keep a few pieces of a picture. Between them, nothing fires events."""
    wall = rng.uniform(60, 255) * pictures.resized(rng.uniform(0.85, 1, (3, 3)), *grey.shape[::-1])
    kept = pictures.random_outline(rng, grey.shape, 2 * SCALE)
    return np.rint(wall + kept * (grey - wall)).clip(0, 255).astype(np.uint8)


def _with_wires(rng: Generator, grey: Array) -> Array:
    """Cables and seams fire too few events to be drawn from those alone."""
    side = 2 * max(grey.shape)
    along = np.linspace(0, 1, 40)[:, None]
    picture = grey.astype(np.float32)
    for _ in range(rng.integers(2, 9)):
        start, end = rng.uniform(0, side, (2, 2))
        sag = rng.normal(0, sometimes(rng, 0.6, side), 2) * along * (1 - along)
        points = np.rint(16 * (start + along * (end - start) + sag)).astype(np.int32)
        mask = np.zeros((side, side), np.uint8)
        cv2.polylines(mask, [points], False, 255, round(log_uniform(rng, 2, 12)), cv2.LINE_AA, 4)
        cover = pictures.resized(mask, *grey.shape[::-1]) * np.float32(rng.uniform(0.3, 1) / 255)
        picture += cover * (rng.choice([5, 250], p=[0.8, 0.2]) - picture)
    return np.rint(picture).astype(np.uint8)


def _random_motion(rng: Generator, speed: float, length: int) -> Motion:
    motion = motions.random_motion(rng, speed)
    if rng.random() < LEVEL_PANS:
        motion = _levelled(motion, sometimes(rng, 0.6, 0.12))
    return _with_pause(rng, motion, length) if rng.random() < PAUSES else motion


def _levelled(motion: Motion, slope: float) -> Motion:
    """Along a row of pixels, errors are never sheared apart, and can grow into streaks."""
    start = motion(0)

    def levelled(time: float) -> tuple[float, ...]:
        distance = math.dist(motion(time)[:2], start[:2])
        return distance, start[1] + slope * distance, *start[2:]

    return levelled


def _centred(motion: Motion, when: float) -> Motion:
    x, y, *_ = motion(when)
    return motions.added(motion, lambda _: (-x, -y, 0, 0))


def _stopped(motion: Motion, stop: float) -> Motion:
    return lambda time: motion(min(time, stop))


def _with_pause(rng: Generator, motion: Motion, length: int) -> Motion:
    """It slows to a stop, and later goes on, or back."""
    stop = rng.uniform(0.15, 0.7) * length
    restart = stop + rng.uniform(0, 0.4) * length
    ease, direction = rng.uniform(0.2, 1.5), rng.choice([-1, 1])

    def since(time: float) -> float:
        return ease * math.log1p(math.exp(time / ease))

    return lambda time: motion(time - since(time - stop) + direction * since(time - restart))
