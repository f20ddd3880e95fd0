"""Runs the flow network, always on the CPU: it is small, and its results are used there."""

import threading
from functools import lru_cache
from pathlib import Path

from evlive.backends.cpu import plain_request
from evlive.engine.interpolation.flow_field import FlowField
from evlive.engine.interpolation.inputs import input_shapes
from evlive.errors import EvliveError, one_line
from evlive.models.card import STEP_GRAPH, plain_graph
from evlive.models.recipe import Tensors
from evlive.packets import Size

SHIPPED = Path(__file__).with_name("weights")
ARCHITECTURE = "interpolator"


def graph_of(model: Path | None) -> Path:
    """Check a model's folder, and return its graph. Release 0.2 wrote a bare graph instead."""
    if model is None or model.is_file():
        return model or SHIPPED / STEP_GRAPH
    return plain_graph(model, ARCHITECTURE, "the interpolator")


class FlowNetwork:
    """Threads may share one."""

    def __init__(self, size: Size, graph: Path) -> None:
        try:
            self._request = plain_request(graph, input_shapes(size))
        except RuntimeError as error:
            raise EvliveError(f"{graph} cannot be the interpolator: {one_line(error)}") from error
        self._lock = threading.Lock()

    def predict(self, inputs: Tensors) -> FlowField:
        with self._lock:
            found = self._request.infer(
                {name: each[None] for name, each in inputs.items()}, share_inputs=True
            )
        return FlowField(*(found[name][0] for name in FlowField._fields))


network_for = lru_cache(maxsize=2)(FlowNetwork)  # a camera's whole frames, and a crop of them
