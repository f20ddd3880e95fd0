"""Moves the host's work on a graph's inputs and result into the graph."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from evlive.backends.base import Graph
from evlive.backends.pinned import input_type
from evlive.models.signature import RESULT


def device_onnx(graph: Graph) -> onnx.ModelProto:
    """Return the graph with inputs in the pinned type, and with its image unfolded."""
    model = graph.to_onnx()
    if input_type(graph.precision) == np.float16:
        _take_halves(model.graph, set(graph.signature.inputs))
    if not graph.backward:
        _unfold(model.graph, graph.model.card.unfold)
    return model


def _take_halves(graph: onnx.GraphProto, names: set[str]) -> None:
    widened = {port.name: f"{port.name}/widened" for port in graph.input if port.name in names}
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for port in graph.input:
        if port.name in widened:
            port.type.tensor_type.elem_type = TensorProto.FLOAT16
            cast = helper.make_node("Cast", [port.name], [widened[port.name]], to=TensorProto.FLOAT)
            graph.node.insert(0, cast)


def _unfold(graph: onnx.GraphProto, block: int) -> None:
    """TensorRT cannot move 8-bit values about, so this goes before the cast that ends the graph."""
    place, cast = next((k, node) for k, node in enumerate(graph.node) if RESULT in node.output)
    planes, large, image = (f"{RESULT}/{name}" for name in ("planes", "large", "image"))
    nodes = [
        helper.make_node("Transpose", [cast.input[0]], [planes], perm=[0, 3, 1, 2]),
        helper.make_node("DepthToSpace", [planes], [large], blocksize=block, mode="CRD"),
        helper.make_node("Transpose", [large], [image], perm=[0, 2, 3, 1]),
    ]
    cast.input[0] = image
    for node in reversed(nodes):
        graph.node.insert(place, node)
    result = next(port for port in graph.output if port.name == RESULT)
    for dimension in result.type.tensor_type.shape.dim[1:]:
        dimension.Clear()
