import pytest

from evlive.backends.base import Graph
from evlive.models.catalogue import find_model


@pytest.mark.parametrize("name", ["evtexture++", "efsr-net"])
def test_grey_levels_and_positions_are_never_cast_down_but_the_trunk_stays_down(name):
    nodes = Graph(find_model(name, 4, "live"), (64, 48), "bf16").to_onnx().graph.node
    cast = {node.input[0] for node in nodes if node.op_type == "Cast" and "/cast" in node.name}
    padded_frames = {node.output[0] for node in nodes if node.op_type == "Pad"}
    assert padded_frames and cast.isdisjoint({"frame", "flow", "memory", *padded_frames})
    residual_sums = [
        node
        for node in nodes
        if node.op_type == "Add" and ("/fusion." in node.name or "/srb" in node.name)
    ]
    assert residual_sums and all(node.output[0].endswith("/narrow") for node in residual_sums)
