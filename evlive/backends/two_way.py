"""The backward pass of a network that runs in both directions."""

import numpy as np

from evlive.backends.base import Backend
from evlive.models.recipe import Tensors


def with_futures(backward: Backend, steps: list[Tensors]) -> list[Tensors]:
    """Run from the last step to the first, and add what each step learns of its future."""
    backward.reset(steps[-1]["frame"])
    seen: list[Tensors] = []
    for step in reversed(steps):
        inputs = dict(step)
        if "voxels" in step:  # played backwards, events also change their polarity
            inputs["voxels"] = -seen[-1]["voxels"][::-1] if seen else np.zeros_like(step["voxels"])
        seen.append(step | {"future": backward.step(inputs).copy()})
    return seen[::-1]
