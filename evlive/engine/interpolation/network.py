"""Runs the shipped network, always on the CPU: it is small, and its results are used there."""

import threading
from functools import lru_cache
from pathlib import Path

from evlive.backends.cpu import plain_request
from evlive.engine.interpolation.flow_field import FlowField
from evlive.engine.interpolation.inputs import input_shapes
from evlive.models.recipe import Tensors
from evlive.packets import Size

SHIPPED_GRAPH = Path(__file__).with_name("weights") / "between.onnx"


class FlowNetwork:
    """Threads may share one."""

    def __init__(self, size: Size, graph: Path = SHIPPED_GRAPH) -> None:
        self._request = plain_request(graph, input_shapes(size))
        self._lock = threading.Lock()

    def predict(self, inputs: Tensors) -> FlowField:
        with self._lock:
            found = self._request.infer(
                {name: each[None] for name, each in inputs.items()}, share_inputs=True
            )
        return FlowField(*(found[name][0] for name in FlowField._fields))


network_for = lru_cache(maxsize=2)(FlowNetwork)  # a camera's whole frames, and a crop of them
