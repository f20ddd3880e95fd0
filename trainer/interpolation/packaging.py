"""Writes the trained network as the graph that evlive runs."""

import io
import json
import warnings
from typing import Any

import onnx
import torch

from evlive.engine.interpolation.flow_field import FlowField
from evlive.engine.interpolation.inputs import INPUTS, input_shapes
from trainer.interpolation.network import InterpolationNetwork

OPSET = 17
TRACED_SIZE = 80, 64


def graph_of(network: InterpolationNetwork, training: dict[str, Any]) -> bytes:
    """The graph takes frames of any size, and says in its metadata how it was trained."""
    shapes = input_shapes(TRACED_SIZE)
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # The tracing exporter is deprecated, but the other needs packages that a bare server lacks.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network.eval(),
            tuple(torch.full((1, *shapes[name]), 0.5) for name in INPUTS),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=INPUTS,
            output_names=FlowField._fields,
            dynamic_axes={name: {2: f"{name}_height", 3: f"{name}_width"} for name in INPUTS},
        )
    graph = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(graph, {"training": json.dumps(training)})
    return graph.SerializeToString()
