"""The task of the HDR network. Its flow comes from its own state, as it does in the engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from evlive.engine.hdr.inputs import MEMORY_CHANNELS, dense, flow_to, input_shapes, no_flow
from evlive.engine.hdr.stage import ARCHITECTURE, OUTPUTS
from evlive.models.networks.hdr import HdrNetwork
from evlive.models.networks.network import Named
from trainer.data.clips import GROUND_TRUTH, NumberedClips
from trainer.data.library import Library
from trainer.hdr.clips import film_clip
from trainer.learner import Learner
from trainer.loop import RunOptions, Task
from trainer.plain_model import PlainModel
from trainer.process_group import ProcessGroup
from trainer.recipe import OptimiserRecipe
from trainer.super_resolution import has_native_bf16

CLIPS_FOR_ONE_HELD_BACK = 16
TRACED_SIZE = 80, 64
EDGE_WEIGHTS = {1: 1.0, 2: 1.0, 4: 0.4, 8: 0.1}  # by the side of the blocks that are compared
LEAST_ERROR = 0.01  # below it, a clip has little left to teach
BRIGHTNESS_WEIGHT = 0.25


@dataclass(frozen=True)
class HdrRecipe:
    steps: int = 11_000
    batch: int = 6  # for each process
    frames: int = 6  # that the gradient runs through
    turns: int = 6  # a clip lasts this many steps, and as many batches take turns
    side: int = 64
    clips: int = 900
    seed: int = 1
    optimiser: OptimiserRecipe = field(
        default_factory=partial(
            OptimiserRecipe, learning_rate=3e-3, betas=(0.92, 0.98), weight_decay=0.01
        )
    )


class HdrTask(Task[HdrNetwork]):
    unit = "dB of detail over the frames"

    def __init__(
        self, recipe: HdrRecipe, library: Library, group: ProcessGroup, workers: int = 0
    ) -> None:
        self.recipe = recipe
        self._library = library
        self._group = group
        self._workers = workers
        self._size = recipe.side, recipe.side
        self._mixed = has_native_bf16(group.device)
        self._carried: dict[str, Named] = {}  # each turn's state
        self._state: Named | None = None
        torch.manual_seed(recipe.seed)
        self.learner = Learner(HdrNetwork(MEMORY_CHANNELS), self._loss, recipe.optimiser, group)

    def prepare(self) -> None:
        """Each process films its own part of the training clips."""
        recipe, group = self.recipe, self._group
        training, held_back = self._library.split()
        own = range(group.rank, max(recipe.clips, group.size), group.size)
        self._clips = self._filmed(training, 0, own)
        count = math.ceil(recipe.clips / CLIPS_FOR_ONE_HELD_BACK)
        self._held_back = self._filmed(held_back, 1, range(count))

    def _filmed(self, library: Library, part: int, numbers: range) -> list[Named]:
        recipe = self.recipe
        length = recipe.frames * recipe.turns
        film = partial(film_clip, library=library, side=recipe.side, length=length)
        clips = NumberedClips(film, (recipe.seed, part))  # type: ignore[arg-type]
        loader = DataLoader(clips, None, sampler=numbers, num_workers=self._workers)
        filmed = tqdm(loader, "filming", leave=False, disable=None)
        # A copy, since each tensor that a worker shares holds a file open.
        return [{name: each.clone() for name, each in clip.items()} for clip in filmed]

    def step(self, number: int, progress: float) -> None:
        recipe = self.recipe
        visit, turn = divmod(number, recipe.turns)
        draw, part = divmod(visit + turn, recipe.turns)
        rng = np.random.default_rng([recipe.seed, self._group.rank, turn, draw])
        frames = slice(part * recipe.frames, (part + 1) * recipe.frames)
        chosen = rng.integers(len(self._clips), size=recipe.batch)
        batch = self._stacked([_mirrored(rng, self._clips[k], frames) for k in chosen])
        self._state = self._carried.get(str(turn)) if part else None
        self.learner.learn(batch, number, progress)
        assert self._state
        self._carried[str(turn)] = self._state

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        clips = self._stacked(self._held_back)
        levels, _ = self._run(self.learner.average, clips, None)
        ours, frames = (
            _detail_error((each - clips[GROUND_TRUTH]).flatten(0, 1)).log10().mean()
            for each in (levels, clips["frame"][:, :, :1])
        )
        return {"mean": round(10 * (frames - ours).item(), 3)}

    def own_state(self) -> dict[str, Any]:
        return {
            turn: {name: each.cpu().contiguous() for name, each in state.items()}
            for turn, state in self._carried.items()
        }

    def load_own_state(self, saved: dict[str, Any]) -> None:
        self._carried = {
            turn: {name: each.to(self._group.device) for name, each in state.items()}
            for turn, state in saved.items()
        }

    def _stacked(self, clips: list[Named]) -> Named:
        """Return (frames, clips, C, H, W)."""
        return {
            name: torch.stack([clip[name] for clip in clips], 1).to(self._group.device).float()
            for name in clips[0]
        }

    def _loss(self, batch: Named) -> Tensor:
        levels, state = self._run(self.learner.network, batch, self._state)
        self._state = {name: each.detach() for name, each in state.items()}
        error = (levels - batch[GROUND_TRUTH]).flatten(0, 1)
        return _detail_error(error).log().mean() + BRIGHTNESS_WEIGHT * error.abs().mean()

    def _run(self, network: HdrNetwork, clips: Named, state: Named | None) -> tuple[Tensor, Named]:
        state = state or self._first_state(clips["frame"][0])
        level, memory, flows = state["level"], state["memory"], state["flows"].cpu().numpy()
        levels = []
        for events, frame, moving in zip(
            clips["events"], clips["frame"], clips["moving"], strict=True
        ):
            on_host = (each.detach().cpu().numpy() for each in (level[:, 0], events, frame))
            flows = np.stack([flow_to(*row) for row in zip(*on_host, flows, strict=True)])
            flow = torch.from_numpy(np.stack([dense(each, self._size) for each in flows]))
            with torch.autocast(level.device.type, torch.bfloat16, self._mixed):
                level, memory = network(events, frame, moving, flow.to(level), level, memory)
            levels.append(level)
        state = {"level": level, "memory": memory, "flows": torch.from_numpy(flows)}
        return torch.stack(levels), state

    def _first_state(self, frame: Tensor) -> Named:
        return {
            "level": frame[:, :1].clone(),
            "memory": frame.new_zeros(len(frame), *input_shapes(self._size)["memory"]),
            "flows": torch.from_numpy(np.stack([no_flow(self._size)] * len(frame))),
        }


def train_hdr(
    recipe: HdrRecipe, data: Sequence[Path], folder: Path, options: RunOptions, group: ProcessGroup
) -> Path | None:
    """Return the model's folder, in the main process."""
    model = PlainModel(ARCHITECTURE, input_shapes(TRACED_SIZE), OUTPUTS, "validation_gain_db")
    task_for = partial(HdrTask, recipe, group=group, workers=options.workers)
    return model.train(task_for, data, folder, options, group)


def _mirrored(rng: Generator, clip: Named, frames: slice) -> Named:
    axes = [axis for axis in (2, 3) if rng.random() < 0.5]
    is_turned = rng.random() < 0.5
    flipped = {name: each[frames].flip(axes) for name, each in clip.items()}
    return {name: each.mT if is_turned else each for name, each in flipped.items()}


def _detail_error(error: Tensor) -> Tensor:
    """Return each image's squared error in the steps between neighbours, over several scales."""
    total = error.new_full((len(error),), LEAST_ERROR)
    for side, weight in EDGE_WEIGHTS.items():
        blocks = F.avg_pool2d(error, side) if side > 1 else error
        for axis in 2, 3:
            total = total + weight * blocks.diff(dim=axis).square().mean((1, 2, 3))
    return total
