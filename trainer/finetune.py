"""Adapts a model to a camera from plain recordings, and keeps the result only if it is better."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from evlive.engine.timing.timing import Timing
from evlive.errors import EvliveError, Report, quiet
from evlive.models.card import Model
from evlive.models.networks.building import load_network
from evlive.models.recipe import FLOW_STRIDE
from evlive.playback import labelled, settled_timing
from evlive.typed import parse
from trainer.data.clips import USABLE, Clip, ClipMaker
from trainer.data.library import Library
from trainer.data.passages import MAX_BLUR_PIXELS, Passage, RealInput, survey
from trainer.data.reduced import KIND, ReducedClips
from trainer.data.simulated import SimulatedClips
from trainer.loop import MODEL, Run, RunOptions, claimed
from trainer.packaging import write_model
from trainer.process_group import ProcessGroup
from trainer.recipe import DataRecipe, ModelRecipe, OptimiserRecipe, Recipe
from trainer.super_resolution import SuperResolutionTask
from trainer.train import validation_clips
from trainer.validation import validate

HELD_BACK = 5  # the last of this many parts of each recording
MIN_FRAMES = 10
MIN_SHARP_FRACTION = 0.1  # of a passage, or it is left out
DEFAULT_STEPS = 1500
LEARNING_RATE = 3e-4
CROP = 32
DATA = DataRecipe(
    clip_side=64, clip_frames=12, pool_clips=120, clips_per_step=0.1, validation_clips=10
)
CHECKS = {KIND: "the held-back part", "fast": "simulated blur"}


@dataclass(frozen=True)
class Material:
    recordings: Sequence[RealInput]
    timing: Timing  # what is known of it; the rest is measured in each recording
    pictures: Sequence[Path] = ()  # for the simulated clips, which are generated if there are none
    measured: dict[str, float] | None = None


@dataclass(frozen=True)
class Mixture:
    """What is sharp in a recording holds no blur to undo, so half of the clips are simulated."""

    real: ClipMaker
    simulated: ClipMaker

    def __call__(self, rng: Generator) -> Clip:
        if rng.random() < 0.5:
            return self.real(rng)
        clip = self.simulated(rng)
        everywhere = np.ones_like(clip.planes["frame"][..., ::FLOW_STRIDE, ::FLOW_STRIDE])
        return replace(clip, planes=clip.planes | {USABLE: everywhere})


def finetune(
    model: Model,
    material: Material,
    folder: Path,
    steps: int,
    options: RunOptions,
    group: ProcessGroup,
    report: Report,
) -> Model | None:
    """Return the model, in the main process."""
    card = model.card
    if card.size == "paper":
        raise EvliveError(
            f"{model.name} expects its paper's ideal input; finetune a live or base model"
        )
    if model.folder.resolve() == (folder / MODEL).resolve():
        raise EvliveError(f"the result would replace {model.folder}; choose another output")
    with claimed(folder, group):
        side = _clip_side(material, model)
        passages = _sharp_passages(material, side * card.scale, report if group.is_main else quiet)
        recipe = _recipe(model, steps, side)
        libraries = [Library((), ())] * 2
        if material.pictures:
            libraries = [*Library.scan(material.pictures).split()]
        real = [ReducedClips(each, card.recipe, card.scale, side) for each in passages]
        simulated = [
            SimulatedClips(each, recipe.data, card.recipe, card.scale, material.measured)
            for each in libraries
        ]

        @cache
        def held_back() -> list[Clip]:
            blurred = replace(simulated[1], only="fast")
            return [*validation_clips(real[1], recipe), *validation_clips(blurred, recipe)]

        data = [_fingerprint(passages[0]), libraries[0].contents(), material.measured]
        torch.manual_seed(recipe.seed)
        clips = Mixture(real[0], simulated[0])
        task = SuperResolutionTask(
            load_network(model), recipe, clips, held_back, group, options.workers
        )
        run = Run(task, folder, options, group, data)
        network = run.train()
        if not group.is_main:
            return None
        original = load_network(model)
        training = {
            "command": "evlive-train finetune",
            "data": f"{len(material.recordings)} recordings",
            "validation_gain_db": run.progress.best,
            "started_from": {"model": model.identity, **card.training},
        }
        if not _is_better(validate(original, held_back()), run.progress.best, report):
            network, training = original, card.training
        return write_model(network, recipe.model, card.shape, training, folder / MODEL)


def _recipe(model: Model, steps: int, side: int) -> Recipe:
    card = model.card
    described = {"architecture": card.architecture, "size": card.size, "scale": card.scale}
    return Recipe(
        parse(ModelRecipe, described | {"start_from": model.identity}),
        replace(DATA, clip_side=side),
        OptimiserRecipe(learning_rate=LEARNING_RATE),
        steps=steps,
        batch=16,
        crop=CROP,
        frames=4 if card.state else 1,
    )


def _clip_side(material: Material, model: Model) -> int:
    """The largest that all recordings' reduced frames allow."""
    side, card = DATA.clip_side, model.card
    for source in material.recordings:
        with source.open() as recording:
            count, size = recording.frame_count, recording.first_frame_size
        if count < MIN_FRAMES:
            raise EvliveError(
                f"{source.path} has {count} frames, and finetuning needs {MIN_FRAMES}; "
                "a minute of slow motion is good"
            )
        side = min(side, min(size) // card.scale // card.recipe.multiple * card.recipe.multiple)
        if side < CROP:
            raise EvliveError(
                f"the frames of {source.path} are too small to be reduced {card.scale} times"
            )
    return side


def _sharp_passages(
    material: Material, min_side: int, report: Report
) -> tuple[list[Passage], list[Passage]]:
    """Return those for training, and those held back."""
    training, held_back = [], []
    for source in material.recordings:
        with source.open() as recording:
            tell = labelled(report, recording)
            for notice in recording.notices:
                tell(notice.text)
            timing = settled_timing(recording, material.timing, tell)
            length = min(DATA.clip_frames, recording.frame_count // HELD_BACK)
            passages = survey(source, recording, timing, length, min_side)
        sharp = [each for each in passages if each.sharp_fraction >= MIN_SHARP_FRACTION]
        fraction = sum(each.sharp_fraction for each in sharp) / max(len(passages), 1)
        tell(f"{fraction:.0%} of it is sharp enough to be ground truth, and only that is used")
        edge = len(sharp) - max(len(sharp) // HELD_BACK, len(sharp) > 1)
        training += sharp[:edge]
        held_back += sharp[edge:]
    if not held_back:
        raise EvliveError(
            f"too little is sharp: the scene must move under {MAX_BLUR_PIXELS:g} pixel during an "
            "exposure; film with a shorter one, or give --exposure if the file states none"
        )
    return training, held_back


def _fingerprint(passages: Sequence[Passage]) -> list[object]:
    """What a resumed run must find again, wherever the files have moved."""
    return [
        [
            asdict(each.source) | {"path": each.source.path.name},
            repr(each.timing),
            each.sharp_fraction,
        ]
        for each in passages
    ]


def _is_better(before: dict[str, float], after: dict[str, float], report: Report) -> bool:
    for kind, name in CHECKS.items():
        report(f"{name}: {before[kind]:+.2f} dB over bicubic before, {after[kind]:+.2f} after")
    if worse := [name for kind, name in CHECKS.items() if not after[kind] >= before[kind]]:
        report(f"{' and '.join(worse)} got worse, so the old weights are kept")
    return not worse
