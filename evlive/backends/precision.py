"""Rewrites an ONNX graph so that its learned layers run in 16 bits and its geometry does not."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FORMATS = {"fp16": TensorProto.FLOAT16, "bf16": TensorProto.BFLOAT16}
LEARNED = {"Conv", "ConvTranspose"}
FIXED_SCOPE = "bicubic"  # convolutions that resample carry whole grey levels
# These follow their data into 16 bits, but never take any there. The number is how many of their
# inputs are data; the rest are shapes and indices.
FOLLOWERS = {
    **dict.fromkeys(["Add", "Sub", "Mul", "Div", "PRelu"], 2),
    **dict.fromkeys(["Relu", "LeakyRelu", "Sigmoid", "Tanh", "AveragePool", "Resize"], 1),
    **dict.fromkeys(["Slice", "Split", "Reshape", "Squeeze", "Transpose", "DepthToSpace"], 1),
    "Concat": None,
}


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


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto, narrow_type: int) -> None:
        self._type = narrow_type
        self._constants = {each.name: each for each in graph.initializer}
        self._outputs = {each.name for each in graph.output}
        self._narrow: dict[str, str] = {}  # a value's name -> that of its 16-bit form
        self._born_narrow: set[str] = set()
        self._widened: set[str] = set()
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add(self, original: onnx.NodeProto) -> None:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        if node.op_type == "Constant":
            self._constants[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in self._constants:
            self._constants[node.output[0]] = self._constants[node.input[0]]
        data = node.input[: FOLLOWERS.get(node.op_type)]
        variable = [name for name in data if name not in self._constants]
        learned = node.op_type in LEARNED and FIXED_SCOPE not in node.name
        follows = node.op_type in FOLLOWERS and variable and self._born_narrow.issuperset(variable)
        if learned or follows:
            node.input[: len(data)] = [self._as_narrow(name) for name in data]
            self._born_narrow.update(node.output)
            self._narrow |= {name: f"{name}/narrow" for name in node.output}
            node.output[:] = [self._narrow[name] for name in node.output]
        elif node.op_type == "Shape":
            node.input[0] = self._narrow.get(node.input[0], node.input[0])
        else:
            for name in node.input:
                self._widen(name)
        self.nodes.append(node)
        for name in self._outputs.intersection(original.output):
            self._widen(name)

    def _as_narrow(self, name: str) -> str:
        if name not in self._narrow:
            self._narrow[name] = f"{name}/narrow"
            if name in self._constants:
                values = numpy_helper.to_array(self._constants[name])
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
