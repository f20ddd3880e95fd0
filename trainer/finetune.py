"""Adapts a model to a camera from plain recordings, and keeps the result only if it is better."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from numpy.random import Generator

from evlive.errors import EvliveError, Report
from evlive.models.card import Model
from evlive.models.networks.building import load_network
from evlive.recordings.recording import Recording
from evlive.typed import parse
from trainer.data.clips import Clip, ClipMaker, SensorClips
from trainer.data.library import Library
from trainer.data.reduced import KIND, ReducedClips, reduced_size
from trainer.loop import Run, RunOptions
from trainer.packaging import write_model
from trainer.recipe import DataRecipe, ModelRecipe, OptimiserRecipe, Recipe
from trainer.team import Team
from trainer.train import MODEL, validation_clips
from trainer.validation import validate

HELD_BACK_SHARE, MIN_FRAMES = 0.2, 10
DEFAULT_STEPS, LEARNING_RATE = 1500, 3e-4
DATA = DataRecipe(
    clip_side=64, clip_frames=12, pool_clips=120, clips_per_step=0.1, validation_clips=10
)


@dataclass(frozen=True)
class Mixture:
    """Real frames are blurred themselves, so alone they would teach the network to keep blur."""

    real: ClipMaker
    simulated: ClipMaker

    def __call__(self, rng: Generator) -> Clip:
        return (self.real if rng.random() < 0.5 else self.simulated)(rng)


@dataclass(frozen=True)
class Material:
    recordings: Sequence[Path]
    camera: str | None = None
    pictures: Sequence[Path] = ()  # for the simulated clips, which are drawn where there are none
    measured: dict[str, float] | None = None


def finetune(
    model: Model,
    material: Material,
    folder: Path,
    steps: int,
    options: RunOptions,
    team: Team,
    report: Report,
) -> Model | None:
    card, network = model.card, load_network(model)
    if card.size == "paper":
        raise EvliveError(
            f"{model.name} expects its paper's ideal input; finetune a live or base model"
        )
    if model.folder.resolve() == (folder / MODEL).resolve():
        raise EvliveError(f"the result would replace {model.folder}; choose another output")
    described = parse(
        ModelRecipe,
        {
            "architecture": card.architecture,
            "size": card.size,
            "scale": card.scale,
            "start_from": model.identity,
        },
    )
    recipe = Recipe(
        described,
        DATA,
        OptimiserRecipe(learning_rate=LEARNING_RATE),
        steps=steps,
        batch=16,
        crop=32,
        frames=4 if card.state else 1,
    )
    torch.manual_seed(recipe.seed)
    real = [
        ReducedClips(parts, material.camera, card.recipe, card.scale, DATA.clip_frames)
        for parts in _split(material, model, recipe.crop)
    ]
    libraries = (
        Library.scan(material.pictures).split() if material.pictures else [Library((), ())] * 2
    )
    simulated = [
        SensorClips(each, DATA, card.recipe, card.scale, material.measured) for each in libraries
    ]
    held_back = [
        *validation_clips(real[1], recipe),
        *validation_clips(replace(simulated[1], only="fast"), recipe),
    ]
    before = validate(network, held_back)
    takes = [(path.name, path.stat().st_size) for path in material.recordings]
    data = [takes, material.camera, libraries[0].contents(), material.measured]
    run = Run(network, recipe, Mixture(real[0], simulated[0]), folder, options, team, data)
    adapted = run.train(held_back)
    if not team.leads:
        return None
    after = validate(adapted, held_back)
    parts = {KIND: "the held-back part", "fast": "simulated blur"}
    for kind, name in parts.items():
        report(f"{name}: {before[kind]:+.2f} dB over bicubic before, {after[kind]:+.2f} after")
    if worse := [name for kind, name in parts.items() if not after[kind] >= before[kind]]:
        report(f"{' and '.join(worse)} got worse, so the old weights are kept")
        return write_model(
            load_network(model), described, card.shape, card.training, folder / MODEL
        )
    training: dict[str, Any] = {
        "command": "evlive-train finetune",
        "data": f"{len(material.recordings)} recordings",
        "validation_gain_db": after,
        "started_from": {"model": model.identity, **card.training},
    }
    return write_model(adapted, described, card.shape, training, folder / MODEL)


def _split(material: Material, model: Model, crop: int) -> tuple[list[tuple[Path, range]], ...]:
    """The end of each recording is held back."""
    training, held_back = [], []
    for path in material.recordings:
        with Recording(path, material.camera) as recording:
            count, size = len(recording.frames), recording.first_frame_size
        if count < MIN_FRAMES:
            raise EvliveError(
                f"{path} has {count} frames, and finetuning needs {MIN_FRAMES}; "
                "a minute of motion is good"
            )
        if min(reduced_size(size, model.card.recipe, model.card.scale)) < crop:
            raise EvliveError(
                f"the frames of {path} are too small to be reduced {model.card.scale} times"
            )
        edge = count - round(count * HELD_BACK_SHARE)
        training.append((path, range(edge)))
        held_back.append((path, range(edge, count)))
    return training, held_back
