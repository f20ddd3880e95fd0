"""Random scenes from a library: moving layers of pictures, or footage."""

from collections.abc import Sequence

from numpy.random import Generator

from evlive.packets import Array
from evlive.simulator.footage import FootageScene
from evlive.simulator.layers import Layer, LayeredScene, Motion
from evlive.simulator.optics import PERFECT_OPTICS, Optics
from trainer.data import motions, pictures
from trainer.data.chance import log_uniform
from trainer.data.library import RUN_FRAMES, Library, cached_run
from trainer.recipe import STRIPED_FRACTION

INDOOR_FRACTION = 0.1
GLARE_FRACTION = 0.1
DEFOCUSED_FRACTION = 0.16  # of layers
BENDING_FRACTION = 0.25  # of layers


def layered_scene(
    rng: Generator,
    library: Library,
    side: int,
    scale: int,
    speed: float,
    move: motions.MotionMaker = motions.random_motion,
    grain_fraction: float = 0.04,
    optics: Optics = PERFECT_OPTICS,
    period: int = 23,
    striped: float = STRIPED_FRACTION,
    front: Sequence[Layer] = (),
) -> LayeredScene:
    """Layers that bend are back in shape after `period` frames. Those of `front` cover the rest."""
    tone = pictures.Tone.random(rng)
    glare = log_uniform(rng, 2, 20) * (rng.random() < GLARE_FRACTION)
    room_fraction = 0.7 if rng.random() < INDOOR_FRACTION else 0.02

    def layer(motion: Motion, opaque: bool) -> Layer:
        extent = side * scale * 3 // 2
        grey = pictures.random_picture(rng, library, extent, scale, room_fraction, striped)
        light = tone.light(grey)
        if rng.random() < grain_fraction:
            light = pictures.grained(rng, light, scale)
        if rng.random() < DEFOCUSED_FRACTION:
            light = pictures.defocused(rng, light, scale)
        if glare:
            light = pictures.with_glare(light, glare)
        opacity = None if opaque else pictures.random_outline(rng, light.shape, scale)
        bends = speed and rng.random() < BENDING_FRACTION
        bend = motions.random_bend(rng, speed, period) if bends else None
        return Layer(light, scale, motion, opacity, optics, bend)

    in_front = rng.choice(3, p=[0.45, 0.37, 0.18])
    tripod = in_front and rng.random() < 0.3
    background = move(rng, 0 if tripod else speed)
    layers = [layer(background, opaque=True)]
    for _ in range(in_front):
        motion = move(rng, speed * rng.uniform(0.2, 1.2))
        if rng.random() < 0.45:  # parallax: near the background's own motion
            motion = motions.added(background, move(rng, speed * rng.uniform(0.1, 0.6)))
        layers.append(layer(motion, opaque=False))
    return LayeredScene([*layers, *front], (side, side))


def footage_scene(
    rng: Generator,
    library: Library,
    side: int,
    scale: int,
    length: int,
    optics: Optics = PERFECT_OPTICS,
) -> FootageScene:
    footage = library.footage[rng.integers(len(library.footage))]
    run = cached_run(footage, int(rng.integers(max(footage.length // RUN_FRAMES, 1))))
    run = run[:: rng.choice([1, 2, -1, -2]) if len(run) > 2 * length else 1]
    run = there_and_back(run, length, int(rng.integers(max(len(run) - length, 0) + 1)))
    extent = side * scale
    shorter = min(run[0].shape)
    cut = int(rng.uniform(min(extent, shorter), min(3 * extent, shorter)))
    top, left = (rng.integers(each - cut + 1) for each in run[0].shape)
    tone = pictures.Tone.random(rng)
    frames = [
        pictures.resized(frame[top : top + cut, left : left + cut], extent, extent) for frame in run
    ]
    return FootageScene([tone.light(frame) for frame in frames], scale, optics)


def there_and_back(frames: list[Array], length: int, first: int = 0) -> list[Array]:
    """Lengthen a short sequence by playing it backwards too, as EvTexture++ does with Vimeo-90K."""
    cycle = frames + frames[-2:0:-1]
    return [cycle[(first + index) % len(cycle)] for index in range(length)]
