"""Random scenes from a library: moving layers of photos and print, or footage."""

import math
import string
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from evlive.packets import Array
from evlive.simulator.footage import FootageScene
from evlive.simulator.layers import Layer, LayeredScene, Motion
from trainer.data.library import RUN_FRAMES, Library, cached_photo, cached_run

PRINT_SHARE = 0.1
LEVEL_SHARE = 0.75  # of swaying scenes that move along a row or column of pixels
LETTERS = list(string.ascii_letters + string.digits + "    .,-")

MotionMaker = Callable[[Generator, float], Motion]  # takes a speed


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


@dataclass(frozen=True)
class Tone:
    """Photos are bright and gamma-coded; a DAVIS is linear, and its frames are often dark."""

    gain: float
    gamma: float

    @classmethod
    def random(cls, rng: Generator) -> "Tone":
        ranges = (0.85, 1.1), (0.15, 0.85), (1.1, 2.5)
        gain = log_uniform(rng, *ranges[rng.choice(3, p=[0.62, 0.3, 0.08])])
        return cls(gain, 1.0 if rng.random() < 0.65 else rng.uniform(1, 2.2))

    def light(self, picture: Array) -> Array:
        table = self.gain * np.linspace(0, 1, 256) ** self.gamma
        return cv2.LUT(picture, table.astype(np.float32))


def random_motion(rng: Generator, speed: float) -> Motion:
    """Drift with a shake, at about `speed` pixels a frame."""
    heading = rng.uniform(0, 2 * math.pi)
    spin, zoom = rng.normal(0, 0.0015 * min(speed, 3), 2) * (rng.random() < 0.6)
    velocity = np.array([speed * math.cos(heading), speed * math.sin(heading), spin, zoom])
    start = np.array([*rng.uniform(-12, 12, 2), rng.normal(0, 0.2) * (rng.random() < 0.5), 0])
    frequency, phase = rng.uniform(0.1, 0.9, 4), rng.uniform(0, 2 * math.pi, 4)
    shake = np.array([speed, speed, spin, zoom]) * rng.uniform(0, 0.6) / frequency
    return lambda time: (
        start + velocity * time + shake * np.sin(frequency * time + phase)
    ).tolist()


def swaying(rng: Generator, period: int) -> MotionMaker:
    """Pans that go to and fro along one line, and repeat after `period` frames.

    Detail that runs along a level pan is neither measured nor worn down by warping. A network that
    has not met that for long lets it grow into stripes.
    """
    heading = rng.uniform(0, 2 * math.pi)
    if rng.random() < LEVEL_SHARE:
        heading = rng.integers(4) * math.pi / 2 + rng.normal(0, 0.05) * (rng.random() < 0.5)
    phase, evenness, pace = rng.uniform(0, 2 * math.pi), rng.uniform(0.9, 1), 2 * math.pi / period

    def make(rng: Generator, speed: float) -> Motion:
        start = rng.uniform(-12, 12, 2)
        reach = speed / pace * np.array([math.cos(heading), math.sin(heading)])
        return lambda time: (
            *(start + reach * math.asin(evenness * math.sin(pace * time + phase))).tolist(),
            0,
            0,
        )

    return make


def layered_scene(
    rng: Generator,
    library: Library,
    side: int,
    scale: int,
    speed: float,
    move: MotionMaker = random_motion,
    grain_share: float = 0.0,
) -> LayeredScene:
    tone, extent = Tone.random(rng), side * scale * 3 // 2
    softness = rng.uniform(0.15, 0.5) * scale * (rng.random() < 0.12)  # a lens out of focus

    def picture() -> Array:
        if rng.random() < PRINT_SHARE:
            light = tone.light(_print(rng, extent, scale))
        else:
            light = tone.light(
                _photo(rng, library, extent) if library.photos else _leaves(rng, extent)
            )
        if rng.random() < grain_share:
            light = _grained(rng, light, scale)
        return cv2.GaussianBlur(light, (0, 0), softness) if softness else light

    in_front = rng.choice(3, p=[0.45, 0.35, 0.2])
    tripod = in_front and rng.random() < 0.25
    background = move(rng, 0 if tripod else speed)
    layers = [Layer(picture(), scale, background)]
    for _ in range(in_front):
        motion = move(rng, speed * rng.uniform(0.2, 1.2))
        if rng.random() < 0.5:  # parallax: near the background's own motion
            motion = _added(background, move(rng, speed * rng.uniform(0.1, 0.6)))
        front = picture()
        layers.append(Layer(front, scale, motion, _blobs(rng, front.shape)))
    return LayeredScene(layers, (side, side))


def footage_scene(
    rng: Generator, library: Library, side: int, scale: int, length: int
) -> FootageScene:
    footage = library.footage[rng.integers(len(library.footage))]
    run = cached_run(footage, int(rng.integers(max(footage.length // RUN_FRAMES, 1))))
    run = run[:: rng.choice([1, 2, -1, -2]) if len(run) > 2 * length else 1]
    run = there_and_back(run, length, int(rng.integers(max(len(run) - length, 0) + 1)))
    extent, shorter = side * scale, min(run[0].shape)
    cut = int(rng.uniform(min(extent, shorter), min(3 * extent, shorter)))
    top, left = (rng.integers(each - cut + 1) for each in run[0].shape)
    tone = Tone.random(rng)
    frames = [_resized(frame[top : top + cut, left : left + cut], extent, extent) for frame in run]
    return FootageScene([tone.light(frame) for frame in frames], scale)


def there_and_back(frames: list[Array], length: int, first: int = 0) -> list[Array]:
    """Lengthen a short sequence by playing it backwards too, as EvTexture++ does with Vimeo-90K."""
    cycle = frames + frames[-2:0:-1]
    return [cycle[(first + index) % len(cycle)] for index in range(length)]


def _added(first: Motion, second: Motion) -> Motion:
    return lambda time: np.add(first(time), second(time)).tolist()


def _resized(picture: Array, width: int, height: int) -> Array:
    method = cv2.INTER_AREA if width <= picture.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def _photo(rng: Generator, library: Library, extent: int) -> Array:
    photo = cached_photo(library.photos[rng.integers(len(library.photos))])
    reduction = log_uniform(rng, 1, 1.8) if rng.random() < 0.75 else 1
    height, width = (min(each, int(extent * reduction)) for each in photo.shape)
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    cut = photo[top : top + height, left : left + width]
    return _resized(cut, max(round(width / reduction), 1), max(round(height / reduction), 1))


def _print(rng: Generator, extent: int, scale: int) -> Array:
    """Lettering, lines and boxes, of which photos have little and laboratories a lot."""
    side = 2 * extent
    page = np.full((side, side), rng.integers(256), np.uint8)
    for _ in range(rng.integers(10, 40)):
        start, end = rng.integers(side, size=(2, 2)).tolist()
        draw = cv2.line if rng.random() < 0.6 else cv2.rectangle
        thickness = (
            -1 if draw is cv2.rectangle and rng.random() < 0.5 else int(rng.integers(1, 4 * scale))
        )
        draw(page, start, end, int(rng.integers(256)), thickness, cv2.LINE_AA)
    baseline = 0
    while baseline < side:
        height = log_uniform(rng, 4, 16) * 2 * scale
        baseline += int(1.5 * height)
        text, ink = (
            "".join(rng.choice(LETTERS, 60)),
            int(rng.choice([15, 240, int(rng.integers(256))])),
        )
        font, weight = int(rng.choice([0, 2, 3])), int(rng.integers(1, 4))
        cv2.putText(page, text, (0, baseline), font, height / 22, ink, weight, cv2.LINE_AA)
    return cv2.GaussianBlur(_resized(page, extent, extent), (0, 0), rng.uniform(0.4, 0.8))


def _leaves(rng: Generator, extent: int) -> Array:
    """Discs of all sizes over each other have a photo's statistics, where there are no photos."""
    side, count = 2 * extent, extent**2 // 60
    picture = np.full((side, side), 128, np.uint8)
    radii = np.minimum(4 / np.sqrt(rng.uniform(1e-4, 1, count)), side / 4)
    shades = rng.normal(120, 45, count).clip(0, 255)
    for centre, radius, shade in zip(
        rng.integers(side, size=(count, 2)).tolist(), radii, shades, strict=True
    ):
        cv2.circle(picture, centre, int(radius), int(shade), -1)
    return cv2.GaussianBlur(_resized(picture, extent, extent), (0, 0), rng.uniform(0.5, 1.2))


def _grained(rng: Generator, light: Array, scale: int) -> Array:
    """Add texture as dense as foliage or gravel, which tempts a network to invent more of it."""
    noise = rng.standard_normal(light.shape, np.float32)
    grain = cv2.GaussianBlur(noise, (0, 0), log_uniform(rng, 0.2, 0.7) * scale)
    return light * (1 + np.tanh(rng.uniform(0.15, 0.45) * grain / grain.std()))


def _blobs(rng: Generator, shape: tuple[int, ...]) -> Array:
    cells = int(rng.integers(4, 10))
    noise = rng.standard_normal((cells, cells), np.float32)
    field = cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)
    inside = (field > rng.uniform(0.2, 0.9)).astype(np.float32)
    return cv2.GaussianBlur(inside, (0, 0), 0.8)
