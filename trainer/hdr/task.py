"""The task of the HDR network. Its flow comes from its own state, as it does in the engine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from evlive.engine.hdr.inputs import FLOW_CELL, MEMORY_CHANNELS, input_shapes
from evlive.engine.hdr.reconstruction import OUTPUTS
from evlive.engine.hdr.stage import ARCHITECTURE
from evlive.models.networks.hdr import HdrNetwork
from evlive.models.networks.network import Named
from trainer.data.clips import GROUND_TRUTH
from trainer.data.library import Library
from trainer.data.loader import NumberedClips, filmed_with_progress
from trainer.hdr.clips import film_clip
from trainer.hdr.flow import BatchFlow
from trainer.hdr.loss import detail_error, false_shading, hdr_loss, raggedness
from trainer.learner import Learner, copy_into
from trainer.loop import RunOptions, Task
from trainer.plain_model import PlainModel
from trainer.process_group import ProcessGroup
from trainer.recipe import OptimiserRecipe
from trainer.super_resolution import has_native_bf16

CLIPS_FOR_ONE_HELD_BACK = 16
CLIPS_FOR_ONE_LOOP = 8
TRACED_SIZE = 80, 64


@dataclass(frozen=True)
class HdrRecipe:
    steps: int = 20_000
    batch: int = 4  # for each process
    frames: int = 9  # that the gradient runs through
    parts: int = 4  # a clip lasts this many steps
    turns: int = 7  # batches that take turns; the last has clips that loop
    laps: int = 4  # of those, so that errors have time to grow
    side: int = 112
    clips: int = 400
    seed: int = 4
    optimiser: OptimiserRecipe = field(
        default_factory=partial(
            OptimiserRecipe, learning_rate=1.3e-3, betas=(0.92, 0.98), weight_decay=0.01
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
        self._mixed = has_native_bf16(group.device)
        self._flow = BatchFlow(recipe.side, group.device)
        blank = torch.zeros(recipe.batch, 1, recipe.side, recipe.side, device=group.device)
        self._state = _first_state(blank)
        self._carried = {str(turn): _first_state(blank) for turn in range(recipe.turns)}
        torch.manual_seed(recipe.seed)
        network = HdrNetwork(MEMORY_CHANNELS)
        self.learner = Learner(network, self._loss, recipe.optimiser, group, can_replay=True)

    def prepare(self) -> None:
        """Each process films its own part of the training clips."""
        recipe, group = self.recipe, self._group
        training, held_back = self._library.split()
        own = range(group.rank, max(recipe.clips, group.size), group.size)
        self._clips = self._filmed(training, 0, own)
        self._loops = self._filmed(training, 2, own[::CLIPS_FOR_ONE_LOOP], loops=True)
        if group.is_main:
            count = math.ceil(recipe.clips / CLIPS_FOR_ONE_HELD_BACK)
            self._held_back = self._filmed(held_back, 1, range(count))

    def _filmed(self, library: Library, part: int, numbers: range, loops: bool = False) -> Named:
        """Return (frames, clips, C, H, W), on the device."""
        recipe = self.recipe
        length = recipe.frames * recipe.parts
        film = partial(film_clip, library=library, side=recipe.side, length=length, loops=loops)
        clips = NumberedClips(film, (recipe.seed, part))
        pool: Named = {}
        for row, clip in enumerate(filmed_with_progress(clips, numbers, self._workers)):
            for name, planes in clip.items():
                each = torch.from_numpy(planes)
                if not row:
                    shape = length, len(numbers), *each.shape[1:]
                    pool[name] = each.new_empty(shape, device=self._group.device)
                pool[name][:, row] = each
        return pool

    def step(self, number: int, progress: float) -> None:
        recipe = self.recipe
        visit, turn = divmod(number, recipe.turns)
        pool, laps = (self._loops, recipe.laps) if turn == recipe.turns - 1 else (self._clips, 1)
        draw, part = divmod(visit + turn, laps * recipe.parts)
        rng = np.random.default_rng([recipe.seed, self._group.rank, turn, draw])
        rows = torch.from_numpy(rng.integers(pool["frame"].shape[1], size=recipe.batch))
        rows = rows.to(self._group.device)
        axes, is_turned = [axis for axis in (3, 4) if rng.random() < 0.5], rng.random() < 0.5
        first = part % recipe.parts * recipe.frames
        batch = {}
        for name, each in pool.items():
            mirrored = each[first : first + recipe.frames, rows].flip(axes)
            batch[name] = (mirrored.mT if is_turned else mirrored).contiguous()
        carried = self._carried[str(turn)]
        copy_into(self._state, carried if part and visit else _first_state(batch["frame"][0]))
        self.learner.learn(batch, number, progress)
        copy_into(carried, self._state)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        gains, shadings, ragged = [], [], []
        for first in range(0, self._held_back["frame"].shape[1], self.recipe.batch):
            rows = slice(first, first + self.recipe.batch)
            clips = {name: each[:, rows].float() for name, each in self._held_back.items()}
            levels, _ = self._run(self.learner.average, clips, _first_state(clips["frame"][0]))
            truth = clips[GROUND_TRUTH].flatten(0, 1)
            ours, frames = (
                each.flatten(0, 1) - truth for each in (levels, clips["frame"][:, :, :1])
            )
            gains.append(10 * (detail_error(frames) / detail_error(ours)).log10())
            shadings.append(false_shading(ours, truth))
            ragged.append(raggedness(ours, truth))
        scores = {"mean": gains, "false shading": shadings, "raggedness": ragged}
        return {name: round(torch.cat(each).mean().item(), 4) for name, each in scores.items()}

    def close(self) -> None:
        del self._clips, self._loops

    def own_state(self) -> dict[str, Any]:
        return {
            turn: {name: each.cpu() for name, each in state.items()}
            for turn, state in self._carried.items()
        }

    def load_own_state(self, saved: dict[str, Any]) -> None:
        for turn, state in self._carried.items():
            copy_into(state, saved[turn])

    def _loss(self, batch: Named) -> Tensor:
        clips = {name: each.float() for name, each in batch.items()}
        start = {name: each.clone() for name, each in self._state.items()}
        levels, state = self._run(self.learner.network, clips, start)
        copy_into(self._state, {name: each.nan_to_num(0) for name, each in state.items()})
        return hdr_loss(levels, clips[GROUND_TRUTH], clips["frame"][:, :, :1], clips["moving"])

    def _run(self, network: HdrNetwork, clips: Named, state: Named) -> tuple[Tensor, Named]:
        level, memory, flow = state["level"], state["memory"], state["flow"]
        levels = []
        for events, frame, moving in zip(
            clips["events"], clips["frame"], clips["moving"], strict=True
        ):
            flow = self._flow(level, events, frame, moving, flow)
            dense = self._flow.dense(flow)
            # A graph cannot replay autocast's cache of weights.
            with torch.autocast(level.device.type, torch.bfloat16, self._mixed, False):
                level, memory, _ = network(events, frame, moving, dense, level, memory)
            levels.append(level)
        return torch.stack(levels), {"level": level, "memory": memory, "flow": flow}


def train_hdr(
    recipe: HdrRecipe,
    data: Sequence[Path],
    folder: Path,
    options: RunOptions,
    group: ProcessGroup,
    start_from: Path | None = None,
) -> Path | None:
    """Return the model's folder, in the main process."""
    shapes = input_shapes(TRACED_SIZE)
    model = PlainModel(ARCHITECTURE, shapes, OUTPUTS, "validation_gain_db", torch.float16)
    task_for = partial(HdrTask, recipe, group=group, workers=options.workers)
    return model.train(task_for, data, folder, options, group, start_from)


def _first_state(frame: Tensor) -> Named:
    count, side = len(frame), frame.shape[-1]
    level = frame[:, :1].float().clone()
    return {
        "level": level,
        "memory": level.new_zeros(count, *input_shapes((side, side))["memory"]),
        "flow": level.new_zeros(count, 2, side // FLOW_CELL, side // FLOW_CELL),
    }
