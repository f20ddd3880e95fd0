import errno
import gc
import inspect
import re
from contextlib import nullcontext

import filelock
import numpy as np
import pytest
from onnx import TensorProto, shape_inference
from platformdirs import user_cache_path

from evlive.backends.base import Graph
from evlive.backends.tensorrt.backend import TensorRtBackend
from evlive.backends.tensorrt.device_graph import device_onnx
from evlive.backends.tensorrt.engines import build_plan
from evlive.errors import EvliveError
from evlive.models.catalogue import find_model, shipped_models
from tests.support import tensorrt as stand_in
from tests.support.files import SIZE, filmed
from tests.support.networks import encoded

trt = stand_in.real_trt
runtime = stand_in.real_cuda
HOPPER = 9, 0  # which TensorRT-RTX lacks


def graph(size=SIZE, precision="fp16"):
    return Graph(find_model("evtexture++", 4, "live"), size, precision)


@pytest.mark.parametrize(("size", "precision"), [((346, 260), "fp16"), ((240, 180), "fp32")])
@pytest.mark.parametrize(
    "model",
    [model.nearest_to(scale) for model in shipped_models() for scale in (2, 4)],
    ids=lambda model: model.name,
)
def test_the_real_builder_takes_every_shipped_graph(model, size, precision):
    assert build_plan(trt, device_onnx(Graph(model, size, precision)).SerializeToString(), "SM75")


def test_the_real_builder_does_without_tf32(monkeypatch):
    build = trt.Builder.build_serialized_network
    flags = []

    def noting(builder, network, config):
        flags.append(config.get_flag(trt.BuilderFlag.TF32))
        return build(builder, network, config)

    monkeypatch.setattr(trt.Builder, "build_serialized_network", noting)
    build_plan(trt, device_onnx(graph()).SerializeToString(), "SM89")
    assert flags == [False]


def test_a_graph_that_tensorrt_refuses_is_an_error():
    refused = graph().to_onnx()
    next(node for node in refused.graph.node if node.op_type == "Relu").op_type = "Unknown"
    with pytest.raises(EvliveError, match="refuses the graph"):
        build_plan(trt, refused.SerializeToString(), "SM89")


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
        stand_in.IRuntimeCache,
        stand_in.IRuntimeConfig,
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
    cuda._capability = HOPPER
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


def test_kernels_are_compiled_once_and_again_if_their_file_is_damaged(pretend_gpu):
    rtx = pretend_gpu[1]["tensorrt_rtx"].state
    TensorRtBackend(graph())
    TensorRtBackend(graph())
    assert rtx.compiles == 1 and rtx.strategy == trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
    (cached,) = user_cache_path("evlive").glob("*.kernels")
    cached.write_bytes(cached.read_bytes()[:-1])
    TensorRtBackend(graph())
    assert (rtx.builds, rtx.compiles) == (1, 2)


@pytest.mark.parametrize("capturable", [True, False])
def test_classic_tensorrt_is_replayed_as_a_cuda_graph_where_it_allows(pretend_gpu, capturable):
    def images():
        backend.reset(steps[0]["frame"])
        return [backend.step(step).copy() for step in steps]

    cuda = pretend_gpu[0]
    backend = TensorRtBackend(graph())
    steps = encoded(filmed(frames=3), backend.graph.model.card.recipe)
    expected = images()
    cuda._capability = HOPPER
    cuda._capturable = capturable
    backend = TensorRtBackend(graph())
    cuda._enqueued = 0
    assert np.array_equal(images(), expected)
    assert cuda._enqueued == (0 if capturable else len(steps))


def test_a_step_allocates_nothing_sends_halves_and_does_not_wait(pretend_gpu):
    cuda = pretend_gpu[0]
    cuda._capability = HOPPER
    backend = TensorRtBackend(graph())
    (step,) = encoded(filmed(frames=1), backend.graph.model.card.recipe)
    backend.reset(step["frame"])
    cuda._allocations = cuda._copied = 0
    backend.start_step(step)
    assert cuda._queue
    assert backend.finish_step().shape == (4 * SIZE[1], 4 * SIZE[0], 1)
    assert not cuda._allocations
    assert cuda._copied == 16 * SIZE[0] * SIZE[1] + sum(2 * each.size for each in step.values())
    backend.start_step(step)
    del backend
    gc.collect()
    assert not (cuda._device or cuda._pinned or cuda._graphs or cuda._queue)


def test_the_engine_is_built_for_the_card_that_is_present(pretend_gpu):
    TensorRtBackend(graph())
    assert pretend_gpu[1]["tensorrt_rtx"].target == trt.ComputeCapability.CURRENT


@pytest.mark.parametrize(("version", "is_refused"), [("1.5.0.114", True), ("1.10.0", False)])
def test_a_tensorrt_rtx_that_can_hang_is_refused(pretend_gpu, version, is_refused):
    pretend_gpu[1]["tensorrt_rtx"].state.__version__ = version
    with pytest.raises(EvliveError, match=r"get 1\.6") if is_refused else nullcontext():
        TensorRtBackend.precisions()


def test_a_cache_that_cannot_be_made_costs_only_time(pretend_gpu, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    said = []
    TensorRtBackend(graph(), said.append)
    assert sum("cannot write to the cache" in line for line in said) == 1


def test_a_read_only_cache_is_still_read(pretend_gpu, monkeypatch):
    def refuse(*_, **__):  # permissions would not stop root
        raise OSError(errno.EROFS, "Read-only file system")

    TensorRtBackend(graph())
    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    said = []
    TensorRtBackend(graph(), said.append)
    assert pretend_gpu[1]["tensorrt_rtx"].builds == 1 and not said
