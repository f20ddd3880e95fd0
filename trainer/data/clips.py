"""A clip: a few frames as the tensors that a network takes, with their ground truth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from evlive.engine.inputs import network_inputs
from evlive.engine.timing.timing import AS_GIVEN, Timing
from evlive.models.recipe import EventRecipe
from evlive.packets import Array, Frame

GROUND_TRUTH = "truth"
USABLE = "usable"  # 1 where the ground truth counts, at the flow's resolution; it is optional
FOOTAGE = "footage"
LOOPING = "still", "sway"  # these kinds end as they begin
RING_CAPACITY = 1_000_000


@dataclass(frozen=True)
class Outline:
    """All that choosing crops needs to know of a clip, so that its planes can stay on a GPU."""

    kind: str
    restarts: tuple[bool, ...]  # for each frame, whether the engine starts afresh there
    drift: Array  # (T, 2): each frame's median flow
    side: int
    sharpen: float = 0.0  # the fraction of the lens's blur that the ground truth is free of

    def __len__(self) -> int:
        return len(self.restarts)

    @property
    def loops(self) -> bool:
        return self.kind in LOOPING

    def index_at(self, position: int) -> int:
        """Past its end, a clip goes round again if it can, and otherwise stays there."""
        last = len(self) - 1
        if self.loops and position > last > 0:
            return (position - 1) % last + 1
        return min(position, last)


@dataclass(frozen=True)
class Clip:
    planes: dict[str, Array]  # square, and each (T, C, H, W)
    outline: Outline


ClipMaker = Callable[[Generator], Clip]


def stack_small(arrays: Sequence[Array]) -> Array:
    """Half precision doubles the clips that a pool can hold."""
    return torch.from_numpy(np.stack(arrays)).half().numpy()


def encode_clip(
    packets: Iterable[Frame | Array],
    ground_truths: Sequence[Array],
    recipe: EventRecipe,
    side: int,
    kind: str,
    sharpen: float = 0.0,
    timing: Timing = AS_GIVEN,
) -> Clip:
    """`truths` has a grey image between 0 and 1 for each frame."""
    steps = list(network_inputs(packets, recipe, (side, side), timing, RING_CAPACITY))
    names = [name for name in steps[0].tensors if name != "sharpen"]
    planes = {name: stack_small([step.tensors[name] for step in steps]) for name in names}
    planes[GROUND_TRUTH] = stack_small([image.clip(0, 1)[None] for image in ground_truths])
    drift = np.zeros((len(steps), 2))
    if "flow" in planes:
        drift = np.median(planes["flow"][..., ::4, ::4].astype(np.float32), axis=(2, 3))
    restarts = tuple(step.restart for step in steps)
    return Clip(planes, Outline(kind, restarts, drift, side, sharpen))
