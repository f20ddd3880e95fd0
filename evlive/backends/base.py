"""What every back end offers."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, ClassVar

from evlive.errors import EvliveError, Report, quiet
from evlive.models.card import Model, Precision
from evlive.models.graphs import fixed_onnx
from evlive.models.recipe import Tensors
from evlive.models.signature import Signature
from evlive.packets import Array, Size

if TYPE_CHECKING:
    import onnx

ALL_THREADS = 0

_first_process = cache(os.getpid)  # a forked child inherits the answer


def check_not_forked() -> None:
    """Call it before each use of a runtime, whose threads and CUDA context no fork inherits."""
    if _first_process() != os.getpid():
        raise EvliveError(
            "this process was forked after a network had run, and would hang; "
            'start the workers with multiprocessing.get_context("spawn")'
        )


@dataclass(frozen=True)
class Graph:
    """One direction of a model, at one frame size and precision."""

    model: Model
    size: Size
    precision: Precision = "fp32"
    backward: bool = False
    threads: int = ALL_THREADS  # of a CPU

    @cached_property
    def signature(self) -> Signature:
        return Signature.of(self.model.card, self.size, self.backward)

    def to_onnx(self) -> "onnx.ModelProto":
        """Return the graph with every input's shape fixed and the precision written into it."""
        from evlive.backends.precision import narrowed

        graph = fixed_onnx(self.model.graph_path(self.backward), self.signature)
        return graph if self.precision == "fp32" else narrowed(graph, self.precision)


class Backend(ABC):
    """Recurrent state stays on the device between steps."""

    name: ClassVar[str]
    unfolds: ClassVar[bool] = False  # it returns the image at its full size

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        check_not_forked()
        self.graph = graph

    @classmethod
    @abstractmethod
    def precisions(cls) -> list[Precision]:
        """Return those that run here, fastest first. If none does, an EvliveError says why."""

    @classmethod
    def thread_split(cls, model: Model) -> list[int]:
        """For a caller that overlaps steps with its own work: how many steps to run at once, as
        the threads that each is to have."""
        return [ALL_THREADS]

    @abstractmethod
    def start_step(self, tensors: Tensors) -> None:
        """Begin a step, and return at once if the device allows. Only one runs at a time, and
        its tensors must stay as they are."""

    @abstractmethod
    def finish_step(self) -> Array:
        """Wait for the graph's result. It has no batch axis, and lasts until the next finish."""

    def step(self, tensors: Tensors) -> Array:
        self.start_step(tensors)
        return self.finish_step()

    @abstractmethod
    def _load_state(self, state: Tensors) -> None: ...

    def reset(self, frame: Array) -> None:
        """Forget the past. `frame` is the tensor of the frame that comes next."""
        specs = self.graph.signature.specs
        self._load_state({name: spec.initial(frame) for name, spec in specs.items()})
