"""From a recipe and folders of pictures to a model's folder."""

import csv
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path

import torch

from evlive.errors import EvliveError
from evlive.models.card import Model
from evlive.models.catalogue import SHIPPED
from evlive.models.networks.building import build_network, shape_of
from evlive.models.networks.network import Network
from trainer.data.clips import Clip, ClipMaker
from trainer.data.library import Library
from trainer.data.loader import NumberedClips, filmed
from trainer.data.published import PublishedClips
from trainer.data.rehearsed import RehearsedClips
from trainer.data.simulated import SimulatedClips
from trainer.loop import MODEL, Run, RunOptions, claimed
from trainer.packaging import write_model
from trainer.process_group import ProcessGroup
from trainer.recipe import DataRecipe, Recipe
from trainer.super_resolution import SuperResolutionTask
from trainer.transfer import inherit, load_part

VALIDATION_SEED = (999,)


def train(
    recipe: Recipe,
    data: Sequence[Path],
    folder: Path,
    options: RunOptions,
    group: ProcessGroup,
    command: str = "",
    measured: dict[str, float] | None = None,
) -> Model | None:
    """Return the model, in the leading process."""
    model = recipe.model
    torch.manual_seed(recipe.seed)
    try:
        shape = shape_of(model.architecture, model.size, model.shape)
    except ValueError as error:
        raise EvliveError(f"in the recipe's model: {error}") from error
    network = build_network(model.architecture, shape, model.scale)
    _check_fit(recipe, network)
    ancestor = _load_start(network, recipe, folder.parent)
    library = Library.scan(data)
    parts = library.split()
    for_training, held_back = (clip_maker(part, recipe, network, measured) for part in parts)
    if share := recipe.data.rehearsed_share:
        usual = clip_maker(parts[0], _with_usual_scenes(recipe), network, measured)
        for_training = RehearsedClips(for_training, usual, deepcopy(network), share)
    with claimed(folder, group):
        contents = [library.contents(), measured]
        clips = cache(partial(validation_clips, held_back, recipe, options.workers))
        task = SuperResolutionTask(network, recipe, for_training, clips, group, options.workers)
        run = Run(task, folder, options, group, contents)
        network = run.train()
        if not group.is_main:
            return None
        training = {
            "command": command,
            "data": f"{len(library.photos)} photos and {len(library.footage)} videos",
            "credits": credits_of(data),
            "steps": run.progress.step,
            "validation_gain_db": run.progress.best,
            "recipe": asdict(recipe),
            "started_from": ancestor and {"model": ancestor.identity, **ancestor.card.training},
        }
        return write_model(network, model, shape, training, folder / MODEL)


def clip_maker(
    library: Library, recipe: Recipe, network: Network, measured: dict[str, float] | None = None
) -> ClipMaker:
    if recipe.data.degradation == "sensor":
        return SimulatedClips(library, recipe.data, network.recipe, network.scale, measured)
    return PublishedClips(library, recipe.data, network.recipe, network.scale)


def _with_usual_scenes(recipe: Recipe) -> Recipe:
    striped, still = DataRecipe.striped_share, DataRecipe.still_share
    return replace(recipe, data=replace(recipe.data, striped_share=striped, still_share=still))


def validation_clips(make: ClipMaker, recipe: Recipe, workers: int = 0) -> list[Clip]:
    clips = NumberedClips(make, VALIDATION_SEED)
    return list(filmed(clips, range(recipe.data.validation_clips), workers))


def credits_of(data: Sequence[Path]) -> list[str]:
    """A table of the pictures with the columns `origin` and `licence` credits them in the card."""
    sources = set()
    for table in (path for folder in data for path in folder.glob("*.csv")):
        with table.open(newline="", encoding="utf-8-sig", errors="replace") as file:
            rows = (row for row in csv.DictReader(file) if row.get("origin") and row.get("licence"))
            sources |= {f"{row['origin'].partition(':')[0]} ({row['licence']})" for row in rows}
    return sorted(sources)


def _check_fit(recipe: Recipe, network: Network) -> None:
    multiple = network.recipe.multiple
    if recipe.crop % multiple or recipe.data.clip_side % multiple:
        raise EvliveError(
            f"for this network, crop and data.clip_side must be multiples of {multiple}"
        )
    if recipe.data.degradation == "sensor" and network.recipe.colours != 1:
        raise EvliveError("the sensor degradation is grey; set model.shape.colours = 1")
    if recipe.data.degradation != "sensor" and network.recipe.exposure_bins:
        raise EvliveError(
            "the bicubic degradations are for the paper sizes; set data.degradation = 'sensor'"
        )


def _load_start(network: Network, recipe: Recipe, runs: Path) -> Model | None:
    """Load the weights that the recipe names, and return the model that it starts from."""
    model, ancestor = recipe.model, None
    if model.start_from:
        places = runs / model.start_from / MODEL, SHIPPED / model.start_from, Path(model.start_from)
        ancestor = Model.open(next((place for place in places if place.is_dir()), places[-1]))
        if ancestor.card.architecture != model.architecture:
            raise EvliveError(f"{model.architecture} cannot start from {ancestor.name}")
        inherit(network, ancestor)
    for part in "spynet", "backbone":
        if path := getattr(model, part):
            if not hasattr(network, part):
                raise EvliveError(
                    f"this network has no {part}; remove model.{part} from the recipe"
                )
            trained = runs / path / MODEL
            load_part(getattr(network, part), str(trained) if trained.is_dir() else path, part)
    if hasattr(network, "backbone") and not (model.backbone or ancestor):
        raise EvliveError(
            "the plug-in refines a trained BasicVSR; name its weights in model.backbone"
        )
    return ancestor
