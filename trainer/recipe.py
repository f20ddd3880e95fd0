"""A training recipe: everything that decides what a run produces."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from evlive.errors import EvliveError
from evlive.typed import parse

RECIPES = Path(__file__).with_name("recipes")
STRIPED_FRACTION = 0.07
ADAPTED_SCALES: dict[str, Literal[2, 8]] = {"2": 2, "8": 8}


@dataclass(frozen=True)
class ModelRecipe:
    architecture: Literal["evtexture++", "efsr-net", "basicvsr", "evtexture++-plugin"]
    size: Literal["live", "base", "large", "paper"]
    scale: Literal[2, 4, 8]
    shape: dict[str, Any] = field(default_factory=dict)  # changes to the size
    # A model's folder or a recipe's name; its weights are taken where they fit.
    start_from: str = ""
    spynet: str = ""  # a safetensors file
    backbone: str = ""  # the same, or the name of a recipe that was trained into the same output


@dataclass(frozen=True)
class DataRecipe:
    # "sensor" is a DAVIS with its faults. The others are the papers' noiseless bicubic frames,
    # with events made at the high or at the low resolution.
    degradation: Literal["sensor", "bicubic-fine-events", "bicubic"] = "sensor"
    clip_side: int = 96  # sensor pixels
    clip_frames: int = 24
    footage_share: float = 0.1  # of clips, where there are both photos and videos
    # Of clips in which nothing goes wrong. A small network that must always suspect its input
    # stops making the most of a good one.
    tidy_share: float = 0.4
    striped_share: float = STRIPED_FRACTION  # of pictures that have stripes on them
    still_share: float = 0.06  # of clips made from photos
    # Of clips with the default shares of stripes and still scenes, which the model that the run
    # starts from draws as its own ground truth. They keep a short run from undoing a long one.
    rehearsed_share: float = 0.0
    clipped_share: float = 0.0  # of clips whose frames lose their shadows or highlights
    pool_clips: int = 300  # batches are cut from the newest clips
    clips_per_step: float = 0.08
    validation_clips: int = 48


@dataclass(frozen=True)
class OptimiserRecipe:
    name: Literal["soap", "adam"] = "soap"
    learning_rate: float = 1.5e-3
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.02
    schedule: Literal["linear", "cosine", "step"] = "linear"
    warmup_steps: int = 60
    spynet_learning_rate: float = 2.5e-5
    spynet_frozen_steps: int = 0
    averaging: float = 0.995  # decay of the moving average of the weights


@dataclass(frozen=True)
class Recipe:
    model: ModelRecipe
    data: DataRecipe = DataRecipe()
    optimiser: OptimiserRecipe = OptimiserRecipe()
    loss: Literal["log-mse", "charbonnier", "l1+lpips"] = "log-mse"
    steps: int = 100_000
    batch: int = 12  # for each process
    crop: int = 48
    frames: int = 4  # that the gradient runs through; state is carried further
    mixed_precision: bool = True
    compiled: bool = False  # by torch.compile, on a GPU; that takes a minute or two at the start
    seed: int = 0

    def __post_init__(self) -> None:
        data = self.data
        counts = (
            self.steps,
            self.batch,
            self.crop,
            self.frames,
            data.pool_clips,
            data.validation_clips,
        )
        if min(counts) < 1:
            raise ValueError("steps, batch, crop, frames and the numbers of clips must be positive")
        if not all(0 < beta < 1 for beta in self.optimiser.betas) or data.clips_per_step < 0:
            raise ValueError("betas must be between 0 and 1, and clips_per_step not negative")
        if self.crop > data.clip_side or self.frames > data.clip_frames:
            raise ValueError("crop and frames must fit in data.clip_side and data.clip_frames")


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name_or_path: str) -> Recipe:
    """A x4 model also draws x2. A x2 or x8 name that has no file adapts it to that scale."""
    names = recipe_names()
    stem, _, scale = name_or_path.rpartition("-x")
    whole = f"{stem}-x4"
    if name_or_path not in names and scale in ADAPTED_SCALES and whole in names:
        recipe = load_recipe(whole)
        model = replace(recipe.model, scale=ADAPTED_SCALES[scale], start_from=whole)
        return replace(recipe, model=model)
    path = RECIPES / f"{name_or_path}.toml" if name_or_path in names else Path(name_or_path)
    if not path.is_file():
        raise EvliveError(f"no recipe {name_or_path}; give a file or one of {', '.join(names)}")
    try:
        return parse(Recipe, tomllib.loads(path.read_text("utf-8-sig")))
    except ValueError as error:
        raise EvliveError(f"{path}: {error}") from error
