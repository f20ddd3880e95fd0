import gc
import inspect
import re

import pytest
import tensorrt_rtx as trt
from cuda.bindings import runtime
from onnx import TensorProto, shape_inference
from platformdirs import user_cache_path

from evlive.backends.base import Graph
from evlive.backends.tensorrt.backend import TensorRtBackend
from evlive.backends.tensorrt.engines import build_plan
from evlive.errors import EvliveError
from evlive.models.catalogue import find_model, shipped_models
from tests.support import tensorrt as stand_in
from tests.support.files import SIZE, filmed
from tests.support.networks import encoded


def graph(size=SIZE, precision="fp16"):
    return Graph(find_model("evtexture++", 4, "live"), size, precision)


@pytest.mark.parametrize("size", [(346, 260), (240, 180)])
@pytest.mark.parametrize("model", shipped_models(), ids=lambda model: model.folder.name)
def test_the_real_builder_takes_every_shipped_graph(model, size):
    assert build_plan(trt, Graph(model, size, "fp16").to_onnx().SerializeToString(), (7, 5))


def test_a_graph_that_tensorrt_refuses_is_an_error():
    refused = graph().to_onnx()
    next(node for node in refused.graph.node if node.op_type == "Relu").op_type = "Unknown"
    with pytest.raises(EvliveError, match="refuses the graph"):
        build_plan(trt, refused.SerializeToString(), (8, 9))


def test_learned_layers_are_half_and_sampling_is_not():
    inferred = shape_inference.infer_shapes(graph().to_onnx()).graph
    types = {
        each.name: each.type.tensor_type.elem_type
        for each in (*inferred.value_info, *inferred.input)
    }
    sampled = {
        types[name] for node in inferred.node if node.op_type == "GridSample" for name in node.input
    }
    convolved = {
        ("bicubic" in node.name, types[node.output[0]])
        for node in inferred.node
        if node.op_type == "Conv"
    }
    assert sampled == {TensorProto.FLOAT}
    assert convolved == {(True, TensorProto.FLOAT), (False, TensorProto.FLOAT16)}


def test_the_stand_ins_have_the_real_names_and_signatures():
    library, checked = stand_in.library(None), 0
    classes = (
        library.Builder,
        library.Runtime,
        stand_in.OnnxParser,
        stand_in.IBuilderConfig,
        stand_in.ICudaEngine,
        stand_in.IExecutionContext,
    )
    for ours, real in [
        (stand_in.Cuda, runtime),
        *((each, getattr(trt, each.__name__)) for each in classes),
    ]:
        for name, member in vars(ours).items():
            if name[0] != "_":
                assert hasattr(real, name), name
            if name[0] != "_" and inspect.isfunction(member):
                arguments = list(inspect.signature(member).parameters)[1:]
                documented = " ".join(re.findall(rf"{name}\(.*", getattr(real, name).__doc__))
                assert re.search(r"\b.*\b".join([name, *arguments]), documented), (name, documented)
                checked += 1
    assert checked > 20
    assert all(hasattr(runtime.cudaDeviceProp, name) for name in ("name", "major", "minor"))


def test_engines_are_cached_by_shape_precision_version_and_gpu(pretend_gpu):
    cuda, libraries = pretend_gpu
    rtx, said = libraries["tensorrt_rtx"].state, []
    TensorRtBackend(graph(), said.append)
    TensorRtBackend(graph(), said.append)
    assert rtx.builds == 1 and len(said) == 2 and "step 1 of 1" in said[1]
    TensorRtBackend(graph((32, 32)))
    TensorRtBackend(graph(precision="fp32"))
    rtx.__version__ = "1.8"
    TensorRtBackend(graph())
    cuda._name = b"Another card"
    TensorRtBackend(graph())
    assert rtx.builds == 5
    cuda._capability = 8, 7  # a Jetson Orin, which TensorRT-RTX lacks
    TensorRtBackend(graph())
    assert (rtx.builds, libraries["tensorrt"].builds) == (5, 1)


def test_a_damaged_or_stale_engine_is_rebuilt(pretend_gpu):
    rtx = pretend_gpu[1]["tensorrt_rtx"].state
    TensorRtBackend(graph())
    (cached,) = user_cache_path("evlive").glob("*.engine")
    whole = cached.read_bytes()
    cached.write_bytes(whole[:-9])
    TensorRtBackend(graph())
    rtx.refuses_once = True
    TensorRtBackend(graph())
    assert rtx.builds == 3 and cached.read_bytes() == whole


def test_steps_allocate_nothing_and_state_stays_on_the_device(pretend_gpu):
    cuda, backend = pretend_gpu[0], TensorRtBackend(graph())
    (step,) = encoded(filmed(frames=1), backend.graph.model.card.recipe)
    backend.reset(step["frame"])
    allocations, copied = cuda._allocations, cuda._copied
    image_bytes = backend.step(step).nbytes
    assert image_bytes == 16 * SIZE[0] * SIZE[1]
    assert cuda._allocations == allocations
    assert cuda._copied - copied == image_bytes + sum(each.nbytes for each in step.values())
    del backend
    gc.collect()
    assert not cuda._device and not cuda._pinned
