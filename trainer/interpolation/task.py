"""The task of the interpolation network, and the way from photos to its model folder."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from evlive.engine.interpolation.flow_field import FlowField
from evlive.engine.interpolation.inputs import INPUTS, input_shapes
from evlive.engine.interpolation.network import ARCHITECTURE
from evlive.errors import EvliveError
from evlive.models.recipe import Tensors
from trainer.checkpoint import load_checkpoint, save_checkpoint
from trainer.data.library import Library
from trainer.data.loader import NumberedClips, filmed_with_progress
from trainer.interpolation.examples import INSTANTS, OF_INSTANTS, film_pairs
from trainer.interpolation.loss import interpolation_loss
from trainer.interpolation.network import InterpolationNetwork
from trainer.learner import Learner
from trainer.loop import RunOptions, Task
from trainer.plain_model import PlainModel
from trainer.process_group import ProcessGroup
from trainer.recipe import OptimiserRecipe

CLIPS = "clips.safetensors"
CLIPS_FOR_ONE_HELD_BACK = 30
TRACED_SIZE = 80, 64

Pool = dict[str, Tensor]


@dataclass(frozen=True)
class InterpolationRecipe:
    steps: int = 24_000
    batch: int = 8  # for each process
    clips: int = 900
    seed: int = 1
    optimiser: OptimiserRecipe = field(
        default_factory=partial(
            OptimiserRecipe, learning_rate=4e-3, betas=(0.93, 0.98), weight_decay=0.01
        )
    )


class InterpolationTask(Task[InterpolationNetwork]):
    unit = "PSNR in dB"

    def __init__(
        self,
        recipe: InterpolationRecipe,
        library: Library,
        folder: Path,
        group: ProcessGroup,
        workers: int = 0,
    ) -> None:
        self.recipe = recipe
        self._library = library
        self._folder = folder
        self._group = group
        self._workers = workers
        torch.manual_seed(recipe.seed)
        network = InterpolationNetwork()
        self.learner = Learner(
            network,
            lambda batch: interpolation_loss(network, batch)[0],
            recipe.optimiser,
            group,
            can_replay=True,
        )

    def prepare(self) -> None:
        """Filming takes minutes, so the main process keeps its clips for a resumed run."""
        path, is_main = self._folder / CLIPS, self._group.is_main
        made_from = [self.recipe.seed, self.recipe.clips, self._group.size]
        settings = json.dumps([*made_from, self._library.contents()])
        saved = load_checkpoint(path) if is_main and path.exists() else None
        if saved and saved.get("settings") != settings:
            raise EvliveError(f"{path} holds other clips; remove it, or choose another folder")
        pools = saved["pools"] if saved else self._film()
        if is_main and not saved:
            save_checkpoint(path, {"settings": settings, "pools": pools}, overwrite=False)
        self._training, self._held_back = (
            {name: each.to(self._group.device) for name, each in pool.items()} for pool in pools
        )

    def _film(self) -> list[Pool]:
        """Each process films its own part of the training clips."""
        recipe, group = self.recipe, self._group
        own = range(group.rank, max(recipe.clips, group.size), group.size)
        held_back = range(math.ceil(recipe.clips / CLIPS_FOR_ONE_HELD_BACK))
        sources = [
            NumberedClips(partial(film_pairs, library=library), (recipe.seed, part))
            for part, library in enumerate(self._library.split())
        ]
        return [
            _pool_of(clips, numbers, self._workers)
            for clips, numbers in zip(sources, (own, held_back), strict=True)
        ]

    def step(self, number: int, progress: float) -> None:
        rng = np.random.default_rng([self.recipe.seed, self._group.rank, number])
        examples = rng.integers(_count(self._training), size=self.recipe.batch)
        self.learner.learn(_batch(self._training, torch.from_numpy(examples)), number, progress)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        pool, network = self._held_back, self.learner.average
        batches = torch.split(torch.arange(_count(pool)), self.recipe.batch)
        scores = [interpolation_loss(network, _batch(pool, each))[1] for each in batches]
        return {"mean": round(torch.cat(scores).mean().item(), 3)}


def train_interpolator(
    recipe: InterpolationRecipe,
    data: Sequence[Path],
    folder: Path,
    options: RunOptions,
    group: ProcessGroup,
    start_from: Path | None = None,
) -> Path | None:
    """Return the model's folder, in the main process."""
    shapes = input_shapes(TRACED_SIZE)
    inputs = {name: shapes[name] for name in INPUTS}
    model = PlainModel(ARCHITECTURE, inputs, FlowField._fields, "validation_psnr_db")
    task_for = partial(
        InterpolationTask, recipe, folder=folder, group=group, workers=options.workers
    )
    return model.train(task_for, data, folder, options, group, start_from)


def _count(pool: Pool) -> int:
    return INSTANTS * len(pool["target"])


def _pool_of(clips: NumberedClips[list[Tensors]], numbers: range, workers: int) -> Pool:
    pairs = [pair for clip in filmed_with_progress(clips, numbers, workers) for pair in clip]
    return {name: torch.from_numpy(np.stack([pair[name] for pair in pairs])) for name in pairs[0]}


def _batch(pool: Pool, numbers: Tensor) -> Pool:
    pairs, instants = numbers // INSTANTS, numbers % INSTANTS
    return {
        name: (each[pairs, instants] if name in OF_INSTANTS else each[pairs]).float()
        for name, each in pool.items()
    }
