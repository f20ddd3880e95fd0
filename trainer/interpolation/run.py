"""The recipe `between`: from folders of photos to the graph that draws frames between frames."""

import json
import time
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader
from tqdm import tqdm

from evlive.errors import EvliveError
from evlive.files.signals import uninterrupted
from evlive.models.recipe import Tensors
from trainer.checkpoint import load_checkpoint, save_checkpoint
from trainer.data.library import Library
from trainer.interpolation.examples import INSTANTS, OF_INSTANTS, film_pairs
from trainer.interpolation.loss import drawing_loss
from trainer.interpolation.network import InterpolationNetwork
from trainer.loop import BAR, CHECKPOINT, CHECKPOINT_SECONDS, RunOptions
from trainer.recipe import OptimiserRecipe
from trainer.soap import Soap

CLIPS = "clips.safetensors"
CLIPS_FOR_ONE_HELD_BACK = 30
MAX_GRADIENT = 1.0
DECAYING_SHARE = 0.7  # of the run, at its end

Pool = dict[str, Tensor]


@dataclass(frozen=True)
class InterpolationRecipe:
    steps: int = 24_000
    batch: int = 8
    clips: int = 900
    seed: int = 1
    optimiser: OptimiserRecipe = field(
        default_factory=partial(
            OptimiserRecipe, learning_rate=4e-3, betas=(0.93, 0.98), weight_decay=0.01
        )
    )


class InterpolationRun:
    """Trains on the CPU in a claimed folder, and goes on from a checkpoint that it finds there."""

    def __init__(
        self, recipe: InterpolationRecipe, library: Library, folder: Path, options: RunOptions
    ) -> None:
        self._recipe = recipe
        self._library = library
        self._folder = folder
        self._options = options
        # A resumed run may be given more steps, and nothing else that is new.
        self._settings = json.dumps([asdict(recipe) | {"steps": None}, library.contents()])
        torch.manual_seed(recipe.seed)
        self.network = InterpolationNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Soap(self.network.parameters(), recipe.optimiser, torch.device("cpu"))
        self.step = 0
        self._seconds = 0.0
        self._has_checkpoint = (folder / CHECKPOINT).exists()
        if self._has_checkpoint:
            self._resume(self._load(CHECKPOINT))

    def train(self) -> float:
        """Return the mean PSNR of the held-back examples."""
        training, validation = self._pools()
        try:
            self._learn_until_done(training)
        except KeyboardInterrupt as stop:
            stop.add_note(f"{self.step} steps are saved, and the same command resumes")
            raise
        return self._validate(validation)

    def _learn_until_done(self, pool: Pool) -> None:
        saved_at = time.monotonic()
        with (
            tqdm(total=1, initial=self._share(), bar_format=BAR, disable=None) as bar,
            uninterrupted() as signals,
        ):
            while self._share() < 1 and not signals:
                self._learn(pool)
                bar.update(self._share() - bar.n)
                if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
            self._save()

    def _share(self) -> float:
        minutes = self._options.minutes
        by_time = self._seconds / (60 * minutes) if minutes else 0
        return min(max(self.step / self._recipe.steps, by_time), 1)

    def _learn(self, pool: Pool) -> None:
        began = time.monotonic()
        recipe = self._recipe
        rng = np.random.default_rng([recipe.seed, self.step])
        numbers = rng.integers(INSTANTS * len(pool["truth"]), size=recipe.batch)
        self.network.zero_grad()
        drawing_loss(self.network, _batch(pool, torch.from_numpy(numbers)))[0].backward()  # type: ignore[no-untyped-call]
        norm = torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT)
        self.step += 1
        if norm.isfinite():
            warmth = self.step / recipe.optimiser.warmup_steps
            pace = min(warmth, (1 - self._share()) / DECAYING_SHARE, 1)
            self._optimiser.rate.fill_(pace * recipe.optimiser.learning_rate)
            self._optimiser.step()
            self._optimiser.refresh_if_due(self.step)
        self._seconds += time.monotonic() - began

    @torch.no_grad()
    def _validate(self, pool: Pool) -> float:
        batches = torch.split(torch.arange(INSTANTS * len(pool["truth"])), self._recipe.batch)
        scores = [drawing_loss(self.network, _batch(pool, each))[1] for each in batches]
        return torch.cat(scores).mean().item()

    def _pools(self) -> list[Pool]:
        """Filming takes minutes, so the clips are kept for a resumed run."""
        if (self._folder / CLIPS).exists():
            return self._load(CLIPS)["pools"]
        counts = self._recipe.clips, -(-self._recipe.clips // CLIPS_FOR_ONE_HELD_BACK)
        pools = [
            _filmed(
                library, [(self._recipe.seed, part, k) for k in range(count)], self._options.workers
            )
            for part, (library, count) in enumerate(zip(self._library.split(), counts, strict=True))
        ]
        save_checkpoint(self._folder / CLIPS, {"settings": self._settings, "pools": pools}, False)
        return pools

    def _load(self, name: str) -> dict[str, Any]:
        saved = load_checkpoint(self._folder / name)
        if saved.get("settings") != self._settings:
            raise EvliveError(
                f"{self._folder} holds a run with another recipe or other data; "
                "use those again, or choose another folder"
            )
        return saved

    def _save(self) -> None:
        state = {
            "settings": self._settings,
            "step": self.step,
            "seconds": self._seconds,
            "weights": self.network.state_dict(),
            "optimiser": self._optimiser.tensors(),
        }
        save_checkpoint(self._folder / CHECKPOINT, state, overwrite=self._has_checkpoint)
        self._has_checkpoint = True

    def _resume(self, saved: dict[str, Any]) -> None:
        self.step = saved["step"]
        self._seconds = saved["seconds"]
        self.network.load_state_dict(saved["weights"])
        for own, stored in zip(self._optimiser.tensors(), saved["optimiser"], strict=True):
            own.copy_(stored)


def _filmed(library: Library, seeds: list[tuple[int, int, int]], workers: int) -> Pool:
    film = partial(_film_clip, library)
    clips = DataLoader(seeds, num_workers=workers, collate_fn=film)  # type: ignore[arg-type, var-annotated]
    pairs = [pair for clip in tqdm(clips, "filming", leave=False, disable=None) for pair in clip]
    return {name: torch.from_numpy(np.stack([pair[name] for pair in pairs])) for name in pairs[0]}


def _film_clip(library: Library, seeds: list[tuple[int, int, int]]) -> list[Tensors]:
    return film_pairs(np.random.default_rng(seeds[0]), library)


def _batch(pool: Pool, numbers: Tensor) -> Pool:
    pairs, instants = numbers // INSTANTS, numbers % INSTANTS
    return {
        name: (each[pairs, instants] if name in OF_INSTANTS else each[pairs]).float()
        for name, each in pool.items()
    }
