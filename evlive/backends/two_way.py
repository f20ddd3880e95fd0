"""The backward pass of a network that runs in both directions."""

import numpy as np

from evlive.backends.base import Backend
from evlive.models.recipe import Tensors
from evlive.packets import Array


def with_futures(backward: Backend, steps: list[Tensors]) -> list[Tensors]:
    """Run from the last step to the first, and add what each step learns of its future."""
    backward.reset(steps[-1]["frame"])
    seen: list[Tensors] = []
    for step in reversed(steps):
        inputs = dict(step)
        if "voxels" in step:
            inputs["voxels"] = reversed_voxels(step, seen[-1] if seen else None)
        seen.append(step | {"future": backward.step(inputs).copy()})
    return seen[::-1]


def reversed_voxels(step: Tensors, later: Tensors | None) -> Array:
    """The events from the later frame back to this one. Played so, they change their polarity."""
    return -later["voxels"][::-1] if later else np.zeros_like(step["voxels"])
