"""Random ways for a layer to move."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from evlive.simulator.layers import Bend, Motion
from trainer.data.chance import log_uniform, sometimes

LEVEL_FRACTION = 0.75  # of swaying scenes that move along a row or column of pixels

MotionMaker = Callable[[Generator, float], Motion]  # takes a speed


def random_motion(rng: Generator, speed: float) -> Motion:
    """Drift with a shake, at about `speed` pixels a frame."""
    heading = rng.uniform(0, 2 * math.pi)
    spin, zoom = rng.normal(0, 0.0015 * min(speed, 3 + speed / 4), 2) * (rng.random() < 0.6)
    velocity = np.array([speed * math.cos(heading), speed * math.sin(heading), spin, zoom])
    start = np.array([*rng.uniform(-12, 12, 2), rng.normal(0, 0.2) * (rng.random() < 0.5), 0])
    frequency = rng.uniform(0.1, 0.9, 4)
    phase = rng.uniform(0, 2 * math.pi, 4)
    shake = np.array([speed, speed, spin, zoom]) * rng.uniform(0, 0.6) / frequency
    # A hand's tremor bends a path within one exposure.
    tremor_frequency = rng.uniform(2, 9, 4)
    tremor = np.array([speed, speed, spin, 0]) * sometimes(rng, 0.45, 0.5) / tremor_frequency
    return lambda time: (
        start
        + velocity * time
        + shake * np.sin(frequency * time + phase)
        + tremor * np.sin(tremor_frequency * time + phase)
    ).tolist()


def swaying(rng: Generator, period: int) -> MotionMaker:
    """Pans that go to and fro along one line, and repeat after `period` frames.

    Detail that runs along a level pan is neither measured nor worn down by warping. A network that
    has not met that for long lets it grow into stripes.
    """
    heading = rng.uniform(0, 2 * math.pi)
    if rng.random() < LEVEL_FRACTION:
        heading = rng.integers(4) * math.pi / 2 + rng.normal(0, 0.05) * (rng.random() < 0.5)
    phase = rng.uniform(0, 2 * math.pi)
    evenness = rng.uniform(0.9, 1)
    pace = 2 * math.pi / period

    def make(rng: Generator, speed: float) -> Motion:
        start = rng.uniform(-12, 12, 2)
        reach = speed / pace * np.array([math.cos(heading), math.sin(heading)])
        return lambda time: (
            *(start + reach * math.asin(evenness * math.sin(pace * time + phase))).tolist(),
            0,
            0,
        )

    return make


def added(first: Motion, second: Motion) -> Motion:
    return lambda time: np.add(first(time), second(time)).tolist()


def random_bend(rng: Generator, speed: float, period: int) -> Bend:
    """A ripple that is slow beside `speed`, and comes round once or twice in `period` frames."""
    own_period = period / int(rng.integers(1, 3))
    cells = int(rng.integers(3, 9))
    reach = min(speed, 3) * log_uniform(rng, 0.04, 0.4) * own_period / (2 * math.pi)
    return Bend(reach * rng.standard_normal((cells, cells, 4)), own_period)
