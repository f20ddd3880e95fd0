"""Rewrites an ONNX graph so that its learned layers run in 16 bits and its geometry does not."""

from collections.abc import Container

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FORMATS = {"fp16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}
# Each operator that may follow its data into 16 bits, and how many of its inputs are data (None
# for all). The rest are shapes and indices.
MOVING = {
    **dict.fromkeys(["Slice", "Split", "Reshape", "Squeeze", "Unsqueeze", "Transpose"], 1),
    **dict.fromkeys(["DepthToSpace", "Neg"], 1),
    "Concat": None,
}
FOLLOWERS = {
    **MOVING,
    **dict.fromkeys(["Add", "Sub", "Mul", "Div", "PRelu"], 2),
    **dict.fromkeys(["Relu", "LeakyRelu", "Sigmoid", "Tanh", "AveragePool", "Resize"], 1),
}


def _is_learned(node: onnx.NodeProto) -> bool:
    """The convolutions without a bias are fixed filters that resample whole grey levels."""
    return node.op_type in ("Conv", "ConvTranspose") and len(node.input) == 3


def narrowed(model: onnx.ModelProto, precision: str) -> onnx.ModelProto:
    """Return a copy with explicit casts. Its inputs and outputs keep their types."""
    rewriter = _Rewriter(model.graph, FORMATS[precision])
    for node in model.graph.node:
        rewriter.add(node)
    graph = model.graph
    used = {name for node in rewriter.nodes for name in node.input}
    weights = [each for each in (*graph.initializer, *rewriter.weights) if each.name in used]
    graph = helper.make_graph(rewriter.nodes, graph.name, graph.input, graph.output, weights)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _bound_for_layers(graph: onnx.GraphProto, through: Container[str]) -> set[str]:
    """Return the values that go nowhere but to learned layers, through these operators."""
    needed_wide = {each.name for each in graph.output}
    for node in reversed(graph.node):
        passes_on = node.op_type in through and needed_wide.isdisjoint(node.output)
        if not (passes_on or _is_learned(node) or node.op_type == "Shape"):
            needed_wide.update(node.input)
    return {name for node in graph.node for name in node.output} - needed_wide


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto, narrow_type: int) -> None:
        self._type = narrow_type
        self._stored = {each.name: each for each in graph.initializer}
        self._constants = {"", *self._stored}  # and what is computed from them alone
        self._features = _bound_for_layers(graph, FOLLOWERS)
        self._only_moved = _bound_for_layers(graph, MOVING)
        self._outputs = {each.name for each in graph.output}
        self._narrow: dict[str, str] = {}  # a value's name -> that of its 16-bit form
        self._born_narrow: set[str] = set()
        self._widened: set[str] = set()
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add(self, original: onnx.NodeProto) -> None:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        data = node.input[: FOLLOWERS.get(node.op_type)]
        if node.op_type == "Constant":
            self._stored[node.output[0]] = node.attribute[0].t
        if node.op_type == "Shape":
            self._constants.update(node.output)
            node.input[0] = self._narrow.get(node.input[0], node.input[0])
        elif self._constants.issuperset(node.input):
            self._constants.update(node.output)
        elif _is_learned(node) or self._follows(node, data):
            node.input[: len(data)] = [self._as_narrow(name) for name in data]
            self._born_narrow.update(node.output)
            self._narrow |= {name: f"{name}/narrow" for name in node.output}
            node.output[:] = [self._narrow[name] for name in node.output]
        else:
            for name in node.input:
                self._widen(name)
        self.nodes.append(node)
        for name in self._outputs.intersection(original.output):
            self._widen(name)

    def _follows(self, node: onnx.NodeProto, data: list[str]) -> bool:
        if node.op_type not in FOLLOWERS:
            return False
        narrow = [name in self._born_narrow for name in data if name not in self._constants]
        if node.op_type in MOVING and self._only_moved.issuperset(node.output):
            return True
        # Arithmetic on wide values alone stays wide: it may be a small difference of large ones.
        return any(narrow) if self._features.issuperset(node.output) else all(narrow)

    def _as_narrow(self, name: str) -> str:
        if name not in self._narrow:
            self._narrow[name] = f"{name}/narrow"
            if name in self._stored:
                values = numpy_helper.to_array(self._stored[name])
                values = np.asarray(values, helper.tensor_dtype_to_np_dtype(self._type))
                self.weights.append(numpy_helper.from_array(values, self._narrow[name]))
            else:
                self._cast(name, self._narrow[name], self._type)
        return self._narrow[name]

    def _widen(self, name: str) -> None:
        if name in self._born_narrow and name not in self._widened:
            self._widened.add(name)
            self._cast(self._narrow[name], name, TensorProto.FLOAT)

    def _cast(self, source: str, target: str, to: int) -> None:
        self.nodes.append(helper.make_node("Cast", [source], [target], f"{target}/cast", to=to))
