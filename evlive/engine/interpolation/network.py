"""Runs the flow network, always on the CPU: it is small, and its results are used there."""

import threading
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from evlive.backends.cpu import plain_request
from evlive.engine.interpolation.flow_field import FlowField
from evlive.engine.interpolation.inputs import input_shapes
from evlive.engine.interpolation.log_intensity import BLOCK
from evlive.errors import EvliveError, one_line
from evlive.images import enlarged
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
        shapes = input_shapes(size)
        try:
            try:
                request = plain_request(graph, shapes)
            except RuntimeError:
                del shapes["pixels"]  # the graphs that release 0.2 trained work on blocks alone
                request = plain_request(graph, shapes)
        except RuntimeError as error:
            raise EvliveError(f"{graph} cannot be the interpolator: {one_line(error)}") from error
        self._request = request
        self._inputs = list(shapes)
        self._lock = threading.Lock()

    def predict(self, inputs: Tensors) -> FlowField:
        with self._lock:
            found = self._request.infer(
                {name: inputs[name][None] for name in self._inputs}, share_inputs=True
            )
        if "pixels" in self._inputs:
            return FlowField(*(found[name][0] for name in FlowField._fields))
        blend, light = (
            enlarged(found[name][0, 0], BLOCK, cv2.INTER_LINEAR) for name in ("blend", "correction")
        )
        unused = np.zeros_like(blend)
        weights = np.stack([1 - blend, blend, unused, unused])
        return FlowField(found["x"][0], found["y"][0], weights, light[None])


network_for = lru_cache(maxsize=2)(FlowNetwork)  # a camera's whole frames, and a crop of them
