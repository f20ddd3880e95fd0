"""A model's folder, and the card that describes it."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from evlive.errors import EvliveError, one_line
from evlive.models.architectures import ARCHITECTURES
from evlive.models.migrations import migrated
from evlive.models.recipe import EventRecipe
from evlive.models.state import StateSpec
from evlive.typed import parse

FORMAT_VERSION = 3
PLAIN_VERSION = 1
CARD = "card.json"
STEP_GRAPH = "step.onnx"
HALVED_GRAPH = "step-halved.onnx"  # the same weights at half the scale
BACKWARD_GRAPH = "backward.onnx"
WEIGHTS = "weights.safetensors"
SELF_CHECK = "self-check.safetensors"
MAX_SCALE = 8

Precision = Literal["fp32", "fp16", "bf16"]


@dataclass(frozen=True)
class Card:
    format_version: int
    architecture: str
    size: str
    scale: int
    shape: dict[str, Any]
    recipe: EventRecipe
    unfold: int  # the graph's image has a channel for each pixel of a block this wide
    state: dict[str, StateSpec]
    backward_state: dict[str, StateSpec] | None
    precisions: tuple[Precision, ...]
    sha256: dict[str, str] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        halved = [HALVED_GRAPH] if HALVED_GRAPH in self.sha256 else []
        backward = [BACKWARD_GRAPH] if self.backward_state is not None else []
        return [STEP_GRAPH, *halved, *backward, WEIGHTS, SELF_CHECK]

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


@dataclass(frozen=True)
class Model:
    folder: Path
    card: Card
    halved: bool = False  # the card then describes the model at half the folder's scale

    @classmethod
    def open(cls, folder: Path) -> "Model":
        """Refuse a folder that is incomplete, damaged or too new."""
        try:
            table = parse(dict[str, Any], json.loads((folder / CARD).read_bytes()))
            version = parse(int, table.get("format_version"), "format_version")
            if version > FORMAT_VERSION:
                raise EvliveError(
                    f"the model {folder} has format version {version}, newer than this evlive's "
                    f"{FORMAT_VERSION}; upgrade evlive"
                )
            card = parse(Card, migrated(table, version))
            if not 2 <= card.scale <= MAX_SCALE:
                raise ValueError(f"its scale must be between 2 and {MAX_SCALE}")
            if card.architecture not in ARCHITECTURES:
                raise ValueError(f"its architecture must be one of {', '.join(ARCHITECTURES)}")
            for name in card.files:
                if digest(folder / name) != card.sha256.get(name):
                    raise ValueError(f"{name} does not match the checksum in {CARD}")
        except FileNotFoundError as error:
            missing = Path(error.filename).name
            raise EvliveError(
                f"{folder} is not a whole model folder: it has no {missing}"
            ) from error
        except ValueError as error:
            raise EvliveError(
                f"the model {folder} is damaged ({error}); copy or train it again"
            ) from error
        return cls(folder, card)

    def nearest_to(self, scale: int | None) -> "Model":
        """Return the model at that scale if it has it, and else as it is."""
        card = self.card
        if self.halved or HALVED_GRAPH not in card.files or scale != card.scale // 2:
            return self
        halved = replace(card, scale=card.scale // 2, unfold=card.unfold // 2)
        return Model(self.folder, halved, halved=True)

    def graph_path(self, backward: bool = False) -> Path:
        forward = HALVED_GRAPH if self.halved else STEP_GRAPH
        return self.folder / (BACKWARD_GRAPH if backward else forward)

    @property
    def name(self) -> str:
        return f"{self.card.architecture} {self.card.size} x{self.card.scale}"

    @property
    def identity(self) -> str:
        return f"{self.name} {self.card.sha256[WEIGHTS][:12]}"


@dataclass(frozen=True)
class PlainCard:
    """Of a network that serves one of the engine's stages, and whose graph holds its weights."""

    format_version: int
    architecture: str
    sha256: dict[str, str]
    training: dict[str, Any]


def plain_graph(folder: Path, architecture: str, role: str) -> Path:
    """Check a folder with a `PlainCard`, and return its graph."""
    try:
        table = parse(dict[str, Any], json.loads((folder / CARD).read_bytes()))
        if table.get("architecture") != architecture:
            raise ValueError("it holds another kind of network")
        if table.get("format_version") != PLAIN_VERSION:
            raise ValueError("it is from a newer evlive")
        if digest(folder / STEP_GRAPH) != parse(PlainCard, table).sha256.get(STEP_GRAPH):
            raise ValueError(f"{STEP_GRAPH} does not match the checksum in {CARD}")
    except (OSError, ValueError) as error:
        raise EvliveError(f"{folder} cannot be {role}: {one_line(error)}") from error
    return folder / STEP_GRAPH


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
