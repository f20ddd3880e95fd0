"""A training recipe: everything that decides what a run produces."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from evlive.errors import EvliveError
from evlive.typed import parse

RECIPES = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class ModelRecipe:
    architecture: Literal["evtexture++", "efsr-net", "basicvsr", "evtexture++-plugin"]
    size: Literal["live", "base", "large", "paper"]
    scale: Literal[2, 4, 8]
    shape: dict[str, Any] = field(default_factory=dict)  # changes to the size
    start_from: str = (
        ""  # a model's folder or a recipe's name; its weights are taken where they fit
    )
    spynet: str = ""  # safetensors files
    backbone: str = ""


@dataclass(frozen=True)
class DataRecipe:
    # "sensor" is a DAVIS with its faults. The others are the papers' noiseless bicubic frames,
    # with events made at the high or at the low resolution.
    degradation: Literal["sensor", "bicubic-fine-events", "bicubic"] = "sensor"
    clip_side: int = 96  # sensor pixels
    clip_frames: int = 20
    footage_share: float = 0.1  # of clips, where there are both photos and videos
    clipped_share: float = 0.0  # of clips whose frames lose their shadows or highlights
    pool_clips: int = 300  # batches are cut from the newest clips
    clips_per_step: float = 0.08
    validation_clips: int = 60


@dataclass(frozen=True)
class OptimiserRecipe:
    name: Literal["soap", "adam"] = "soap"
    learning_rate: float = 2e-3
    betas: tuple[float, float] = (0.85, 0.99)
    weight_decay: float = 0.01
    schedule: Literal["linear", "cosine", "step"] = "linear"
    warmup_steps: int = 30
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
    batch: int = 10  # for each process
    crop: int = 48
    frames: int = 4  # that the gradient runs through; state is carried further
    mixed_precision: bool = True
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
        if self.crop > data.clip_side or self.frames > data.clip_frames:
            raise ValueError("crop and frames must fit in data.clip_side and data.clip_frames")


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name_or_path: str) -> Recipe:
    path = (
        RECIPES / f"{name_or_path}.toml" if name_or_path in recipe_names() else Path(name_or_path)
    )
    if not path.is_file():
        raise EvliveError(
            f"no recipe {name_or_path}; give a file or one of {', '.join(recipe_names())}"
        )
    try:
        return parse(Recipe, tomllib.loads(path.read_text("utf-8-sig")))
    except ValueError as error:
        raise EvliveError(f"{path}: {error}") from error
