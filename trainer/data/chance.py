"""Random draws that all of the training data is made with."""

import math

from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def sometimes(rng: Generator, chance: float, most: float) -> float:
    """Return up to `most` by that chance, and otherwise 0."""
    return rng.uniform(0, most) if rng.random() < chance else 0.0
