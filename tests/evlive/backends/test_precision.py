import pytest

from evlive.backends.base import Graph
from evlive.models.catalogue import shipped_models


@pytest.mark.parametrize("model", shipped_models(), ids=lambda model: model.folder.name)
def test_grey_levels_and_positions_keep_32_bits_and_the_trunk_keeps_16(model):
    nodes = Graph(model, (64, 48), "bf16").to_onnx().graph.node
    cast = {node.input[0] for node in nodes if node.op_type == "Cast" and "/cast" in node.name}
    padded_images = {node.output[0] for node in nodes if node.op_type == "Pad"}
    assert padded_images and cast.isdisjoint({"frame", "flow", "memory", *padded_images})
    residual_sums = [
        node
        for node in nodes
        if node.op_type == "Add" and ("/fusion." in node.name or "/srb" in node.name)
    ]
    assert residual_sums and all(node.output[0].endswith("/narrow") for node in residual_sums)
