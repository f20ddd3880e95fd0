"""What every back end offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from evlive.errors import Report, quiet
from evlive.models.card import BACKWARD_GRAPH, STEP_GRAPH, Model, Precision
from evlive.models.recipe import Tensors
from evlive.models.signature import Signature
from evlive.packets import Array, Size

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Graph:
    """One direction of a model, at one frame size and precision."""

    model: Model
    size: Size
    precision: Precision = "fp32"
    backward: bool = False

    @cached_property
    def signature(self) -> Signature:
        return Signature.of(self.model.card, self.size, self.backward)

    @property
    def path(self) -> Path:
        return self.model.folder / (BACKWARD_GRAPH if self.backward else STEP_GRAPH)

    def to_onnx(self) -> "onnx.ModelProto":
        """Return the graph with every input's shape fixed and the precision written into it."""
        from evlive.backends.precision import narrowed

        graph = fixed_onnx(self.path, self.signature)
        return graph if self.precision == "fp32" else narrowed(graph, self.precision)


def fixed_onnx(path: Path, signature: Signature) -> "onnx.ModelProto":
    import onnx

    graph = onnx.load(path, load_external_data=False)
    for each in graph.graph.input:
        dimensions = each.type.tensor_type.shape.dim
        for dimension, length in zip(dimensions, signature.arguments[each.name], strict=True):
            dimension.dim_value = length
    return graph


class Backend(ABC):
    """Recurrent state stays on the device between steps."""

    name: ClassVar[str]

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        self.graph = graph

    @classmethod
    @abstractmethod
    def precisions(cls) -> list[Precision]:
        """Return those that run here, fastest first. If none does, an EvliveError says why."""

    @abstractmethod
    def step(self, tensors: Tensors) -> Array:
        """Return the graph's result without its batch axis. The next step may overwrite it."""

    @abstractmethod
    def _load_state(self, state: Tensors) -> None: ...

    def reset(self, frame: Array) -> None:
        """Forget the past. `frame` is the tensor of the frame that comes next."""
        specs = self.graph.signature.specs
        self._load_state({name: spec.initial(frame) for name, spec in specs.items()})
