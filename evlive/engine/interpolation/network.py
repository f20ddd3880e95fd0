"""Runs the flow network, always on the CPU: it is small, and its results are used there."""

from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import cv2
import numpy as np

from evlive.backends.cpu import plain_requests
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
THREADS = 2  # so many instants can be predicted at once


def graph_of(model: Path | None) -> Path:
    """Check a model's folder, and return its graph. Release 0.2 wrote a bare graph instead."""
    if model is None or model.is_file():
        return model or SHIPPED / STEP_GRAPH
    return plain_graph(model, ARCHITECTURE, "the interpolator")


class FlowNetwork:
    """Threads may share one."""

    def __init__(self, size: Size, graph: Path) -> None:
        import onnx
        from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

        shapes = input_shapes(size)
        try:
            model = onnx.load_from_string(graph.read_bytes())
            names = {each.name for each in model.graph.input}
            # Release 0.2 trained graphs that blend whole blocks, and that need all 32 bits.
            self._blends_pixels = "pixels" in names
            if not self._blends_pixels:
                del shapes["pixels"]
            if names != shapes.keys():
                raise ValueError("it takes other inputs")
            requests = plain_requests(model, shapes, THREADS, may_narrow=self._blends_pixels)
        except (DecodeError, RuntimeError, ValueError) as error:
            raise EvliveError(f"{graph} cannot be the interpolator: {one_line(error)}") from error
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for request in requests:
            self._idle.put(request)
        self._inputs = list(shapes)

    def predict(self, inputs: Tensors) -> FlowField:
        request = self._idle.get()
        try:
            given = {name: inputs[name][None] for name in self._inputs}
            found = request.infer(given, share_inputs=True)
        finally:
            self._idle.put(request)
        if self._blends_pixels:
            return FlowField(*(found[name][0] for name in FlowField._fields))
        blend, light = (
            enlarged(found[name][0, 0], BLOCK, cv2.INTER_LINEAR) for name in ("blend", "correction")
        )
        unused = np.zeros_like(blend)
        weights = np.stack([1 - blend, blend, unused, unused])
        return FlowField(found["x"][0], found["y"][0], weights, light[None])


network_for = lru_cache(maxsize=2)(FlowNetwork)  # a camera's whole frames, and a crop of them
