"""A model's ONNX graphs. They hold no weights, but name them as inputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import load_file

from evlive.models.card import WEIGHTS
from evlive.models.signature import Signature

if TYPE_CHECKING:
    import onnx

WEIGHT_PREFIX = "network."


def fixed_onnx(path: Path, signature: Signature) -> "onnx.ModelProto":
    """Return the graph with the weights that lie beside it, and with every input's shape fixed."""
    import onnx

    model = onnx.load(path, load_external_data=False)
    weights = load_file(path.with_name(WEIGHTS))
    for each in list(model.graph.input):
        if each.name.startswith(WEIGHT_PREFIX):
            values = weights[each.name.removeprefix(WEIGHT_PREFIX)].astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, each.name))
            model.graph.input.remove(each)
    return with_shapes(model, signature.arguments)


def with_shapes(
    model: "onnx.ModelProto", shapes: Mapping[str, tuple[int, ...]]
) -> "onnx.ModelProto":
    """Fix every input's shape, in place."""
    for each in model.graph.input:
        dimensions = each.type.tensor_type.shape.dim
        for dimension, length in zip(dimensions, shapes[each.name], strict=True):
            dimension.dim_value = length
    return model
