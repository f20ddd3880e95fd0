"""Random scenes with what makes interpolation hard: jolts, collisions, fences and overlays."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from evlive.packets import Array
from evlive.simulator.layers import Layer, LayeredScene, Motion
from evlive.simulator.optics import Optics
from trainer.data import cameras, motions, pictures, scenes
from trainer.data.chance import log_uniform, sometimes
from trainer.data.library import Library

SIDE, SCALE = 96, 3
EXTENT = 2 * SIDE * SCALE  # of a layer's picture
SPEEDS = {
    (0.1, 1.0): 0.12,
    (1.0, 5.0): 0.38,
    (5.0, 14.0): 0.38,
    (14.0, 32.0): 0.12,
}  # pixels a frame
ERRATIC_FRACTION = 0.5
KINDS = {"layers": 0.39, "balls": 0.24, "fence": 0.09, "overlay": 0.28}


class RandomScene(NamedTuple):
    layers: LayeredScene
    speed: float  # in pixels a frame
    has_balls: bool


def random_scene(rng: Generator, library: Library) -> RandomScene:
    speed = log_uniform(rng, *rng.choice(list(SPEEDS), p=list(SPEEDS.values())))
    move = _mostly_erratic if rng.random() < ERRATIC_FRACTION else motions.random_motion
    optics = cameras.random_optics(rng, sharpen=0)
    kind = rng.choice(list(KINDS), p=list(KINDS.values()))
    if kind == "balls":
        speed = log_uniform(rng, 2, 36) if rng.random() < 0.4 else rng.uniform(6, 32)
        return RandomScene(_collision(rng, library, speed, optics), speed, True)
    if kind == "fence":
        return _fenced(rng, library, optics)
    front = [_overlay(rng, optics)] if kind == "overlay" else []
    layers = scenes.layered_scene(
        rng, library, SIDE, SCALE, speed, move, optics=optics, front=front
    )
    return RandomScene(layers, speed, False)


def erratic_motion(rng: Generator, speed: float) -> Motion:
    """A drift with what frames are too slow to follow: a vibration, or bounces."""
    drift = motions.random_motion(rng, speed * rng.uniform(0, 0.8))
    paces = np.exp(rng.uniform(math.log(1.2), math.log(10), (2, 4)))
    phases = rng.uniform(0, 2 * math.pi, (2, 4))
    turn = 0.01 * (rng.random() < 0.4)
    reach = speed * rng.uniform(0, 0.8, (2, 4)) * [1, 1, turn, turn / 2] / paces
    if rng.random() < 0.7:
        return lambda time: (drift(time) + (reach * np.sin(paces * time + phases)).sum(0)).tolist()
    pace = rng.uniform(0.6, 2)
    leap = speed / pace * np.array([math.cos(phases[0, 0]), math.sin(phases[0, 0]), 0, 0])
    return lambda time: (drift(time) + leap * abs(math.sin(pace * time + phases[0, 1]))).tolist()


def _mostly_erratic(rng: Generator, speed: float) -> Motion:
    return (erratic_motion if rng.random() < 0.8 else motions.random_motion)(rng, speed)


def _at_rest(time: float) -> tuple[float, ...]:
    return 0, 0, 0, 0


def _picture(rng: Generator, library: Library, room_fraction: float) -> Array:
    grey = pictures.random_picture(rng, library, EXTENT, SCALE, room_fraction)
    return pictures.resized(grey, EXTENT, EXTENT) if min(grey.shape) < EXTENT else grey


def _collision(rng: Generator, library: Library, speed: float, optics: Optics) -> LayeredScene:
    """Two balls meet before a wall or a picture. One stops or rebounds, and the other flies off."""
    tone = pictures.Tone.random(rng)
    wall = tone.light(_picture(rng, library, room_fraction=0.4))
    camera = _at_rest if rng.random() < 0.75 else motions.random_motion(rng, rng.uniform(0, 3))
    layers = [Layer(wall, SCALE, camera, optics=optics)]
    angle, hit = rng.uniform(0, 2 * math.pi), rng.uniform(0.3, 2.7)
    heading, contact = np.array([math.cos(angle), math.sin(angle)]), rng.uniform(-16, 16, 2)
    gravity = rng.normal(0, sometimes(rng, 0.5, speed / 4), 2)
    # Each ball's side of the contact, and its speed towards the other before and after it.
    for side, *speeds in (
        (-1, speed, -sometimes(rng, 0.5, speed)),
        (1, sometimes(rng, 0.3, speed), -speed * rng.uniform(0.3, 1)),
    ):
        radius = log_uniform(rng, 3, 24)
        centre = contact + side * radius * heading
        path = _bouncing(centre, [-side * each * heading for each in speeds], hit, gravity)
        light, opacity = _ball(rng, tone.light(_picture(rng, library, 0.3)), radius)
        layers.append(Layer(light, SCALE, path, opacity, optics))
    if rng.random() < 0.35:  # posts and wires that they pass behind
        posts = pictures.random_outline(rng, wall.shape, SCALE)
        layers.append(Layer(wall[::-1] * np.float32(rng.random()), SCALE, camera, posts, optics))
    return LayeredScene(layers, (SIDE, SIDE))


def _bouncing(centre: Array, velocities: list[Array], hit: float, gravity: Array) -> Motion:
    def path(time: float) -> tuple[float, ...]:
        since = time - hit
        x, y = centre + since * velocities[since > 0] + gravity * since**2 / 2
        return -x, -y, 0, 0

    return path


def _ball(rng: Generator, light: Array, radius: float) -> tuple[Array, Array]:
    """Return its light and opacity. Many are dark and polished, with a few glints."""
    y, x = np.indices(light.shape, np.float32) - (EXTENT - 1) / 2
    stretch = log_uniform(rng, 0.4, 1) if rng.random() < 0.3 else 1
    opacity = (SCALE * radius - np.hypot(x, y / stretch) + 0.5).clip(0, 1)
    if rng.random() < 0.5:
        glints = np.zeros_like(light)
        for place in rng.normal(EXTENT / 2, SCALE * radius / 2.5, (rng.integers(4), 2)):
            size = round(rng.uniform(1, 1 + SCALE * radius / 5))
            cv2.circle(glints, place.astype(int).tolist(), size, log_uniform(rng, 0.2, 1.5), -1)
        light = light * log_uniform(rng, 0.03, 0.4) + cv2.GaussianBlur(glints, (5, 5), 1)
    return light, opacity


def _fenced(rng: Generator, library: Library, optics: Optics) -> RandomScene:
    """Bars that move by about a whole period a frame, or half of one, which frames cannot tell."""
    period = log_uniform(rng, 3.5, 16)
    speed = period * float(rng.choice([rng.uniform(0.3, 1.5), rng.normal(1, 0.05)]))
    angle = rng.integers(4) * math.pi / 2 + rng.normal(0, sometimes(rng, 0.6, 0.6))
    heading = np.array([math.cos(angle), math.sin(angle), 0, 0])
    sway = motions.random_motion(rng, sometimes(rng, 0.6, 2))

    def pan(time: float) -> list[float]:
        return list(sway(time) + speed * time * heading)

    y, x = np.indices((EXTENT, EXTENT), np.float32) / SCALE - SIDE
    across, along = x * heading[0] + y * heading[1], y * heading[0] - x * heading[1]
    bars = (across / period % 1 < rng.uniform(0.2, 0.6)).astype(np.float32)
    if rng.random() < 0.2:  # a mesh
        bars = np.maximum(bars, along / period % 1 < 0.3)
    band = (np.abs(along - rng.uniform(-25, 25)) < log_uniform(rng, 12, 110)).astype(np.float32)
    tone = pictures.Tone.random(rng)
    ink, paper = tone.gain * rng.uniform(0.03, 0.9, 2).astype(np.float32)
    opacity = band * bars if rng.random() < 0.5 else band  # with a view between the bars, or none
    light, opacity = (
        cv2.GaussianBlur(each, (5, 5), 0.8) for each in (paper + (ink - paper) * bars, opacity)
    )
    behind = pan if rng.random() < 0.6 else motions.random_motion(rng, sometimes(rng, 0.6, speed))
    layers = [
        Layer(tone.light(_picture(rng, library, 0.1)), SCALE, behind, optics=optics),
        Layer(light, SCALE, pan, opacity, optics),
    ]
    return RandomScene(LayeredScene(layers, (SIDE, SIDE)), speed, False)


def _overlay(rng: Generator, optics: Optics) -> Layer:
    """Lettering and lines that stand still, as on a pane or a part of the robot."""
    side = SIDE * SCALE
    mask = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(1, 5)):
        height = SCALE * log_uniform(rng, 5, 24)
        text = "".join(rng.choice(pictures.LETTERS, rng.integers(4, 20)))
        corner = rng.integers([-side // 4, 10], [side // 2, side]).tolist()
        weight = max(round(height * rng.uniform(0.04, 0.16)), 1)
        cv2.putText(
            mask, text, corner, int(rng.choice([0, 2])), height / 22, 255, weight, cv2.LINE_AA
        )
    for start, end in rng.integers(side, size=(rng.integers(3), 2, 2)).tolist():
        cv2.line(mask, start, end, 255, int(rng.integers(1, 3 * SCALE)), cv2.LINE_AA)
    bold = cv2.dilate(mask, np.ones((rng.integers(1, SCALE + 1),) * 2, np.uint8))
    opacity = cv2.GaussianBlur(bold.astype(np.float32) / 255, (5, 5), 0.6)
    ink = rng.choice([rng.uniform(0.01, 0.15), rng.uniform(0.7, 1.1), rng.random()])
    return Layer(np.full_like(opacity, ink), SCALE, _at_rest, opacity, optics)
