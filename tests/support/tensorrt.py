"""Stand-ins for TensorRT and the CUDA runtime.

Device memory is host memory, and an engine runs its ONNX graph on ONNX Runtime through the bound
addresses. Work on a stream is done only when it is synchronised, as late as a GPU may do it.
"""

import ctypes
import os
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

real_trt = pytest.importorskip("tensorrt_rtx")
real_cuda = pytest.importorskip("cuda.bindings.runtime")

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402

OK = real_cuda.cudaError_t.cudaSuccess
TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Cuda:
    cudaMemcpyKind = real_cuda.cudaMemcpyKind

    cudaStreamCaptureMode = real_cuda.cudaStreamCaptureMode
    cudaStreamNonBlocking = real_cuda.cudaStreamNonBlocking

    def __init__(self):
        self._device = {}
        self._pinned = {}
        self._queue = []
        self._graphs = {}
        self._before_capture = None
        self._name = b"Stand-in 4090"
        self._capability = 8, 9
        self._version = 13000
        self._capturable = True
        self._allocations = self._copied = self._enqueued = 0

    def _allocate(self, pool, size):
        self._allocations += 1
        memory = np.full(size, 0xFF, np.uint8)  # not a number, as any float
        pool[memory.ctypes.data] = memory
        return OK, memory.ctypes.data

    def cudaGetDevice(self):
        return OK, 0

    def cudaRuntimeGetVersion(self):
        return OK, self._version

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(
            name=self._name, major=self._capability[0], minor=self._capability[1]
        )

    def cudaStreamCreateWithFlags(self, flags):
        return OK, real_cuda.cudaStream_t(7)

    def cudaStreamDestroy(self, stream):
        return (OK,)

    def cudaMalloc(self, size):
        return self._allocate(self._device, size)

    def cudaMallocHost(self, size):
        return self._allocate(self._pinned, size)

    def cudaFree(self, devPtr):
        del self._device[devPtr]
        return (OK,)

    def cudaFreeHost(self, ptr):
        del self._pinned[ptr]
        return (OK,)

    def cudaMemsetAsync(self, devPtr, value, count, stream):
        self._queue.append(lambda: ctypes.memset(devPtr, value, count))
        return (OK,)

    def cudaMemcpyAsync(self, dst, src, count, kind, stream):
        sides = kind.name.removeprefix("cudaMemcpy").split("To")
        for address, side in zip((src, dst), sides, strict=True):
            assert (
                count <= self._device[address].nbytes
                if side == "Device"
                else address not in self._device
            )
        self._copied += count * ("Host" in sides)
        self._queue.append(lambda: ctypes.memmove(dst, src, count))
        return (OK,)

    def cudaStreamSynchronize(self, stream):
        assert self._before_capture is None
        while self._queue:
            self._queue.pop(0)()
        return (OK,)

    def cudaStreamBeginCapture(self, stream, mode):
        self._before_capture = self._queue
        self._queue = []
        return (OK,)

    def cudaStreamEndCapture(self, stream):
        captured = self._queue
        self._queue = self._before_capture
        self._before_capture = None
        if not self._capturable:
            return real_cuda.cudaError_t.cudaErrorStreamCaptureInvalidated, None
        return self._new_graph(captured)

    def _new_graph(self, work):
        self._graphs[handle := object()] = work
        return OK, handle

    def cudaGetLastError(self):
        return (OK,)

    def cudaGraphInstantiate(self, graph, flags):
        return self._new_graph(self._graphs[graph])

    def cudaGraphLaunch(self, graphExec, stream):
        self._queue += self._graphs[graphExec]
        return (OK,)

    def cudaGraphDestroy(self, graph):
        del self._graphs[graph]
        return (OK,)

    def cudaGraphExecDestroy(self, graphExec):
        return self.cudaGraphDestroy(graphExec)


class IRuntimeCache:
    _kernels = b""

    def serialize(self):
        return memoryview(self._kernels)

    def deserialize(self, blob):
        self._kernels = bytes(blob)
        return True


class IRuntimeConfig:
    __slots__ = "_cache", "cuda_graph_strategy"

    def create_runtime_cache(self):
        return IRuntimeCache()

    def set_runtime_cache(self, cache):
        self._cache = cache
        return True


class IExecutionContext:
    def __init__(self, engine):
        self._engine = engine
        self._addresses = {}

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return name in self._engine._names

    def execute_async_v3(self, stream_handle):
        engine = self._engine
        bound = dict(self._addresses)
        engine._cuda._enqueued += 1
        memory = engine._cuda._device

        def run():
            feed = {
                each.name: memory[bound[each.name]].view(TYPES[each.type]).reshape(each.shape)
                for each in engine._session.get_inputs()
            }
            for port, value in zip(
                engine._session.get_outputs(), engine._session.run(None, feed), strict=True
            ):
                memory[bound[port.name]][:] = value.reshape(-1).view(np.uint8)

        engine._cuda._queue.append(run)
        return set(bound) == set(engine._names) and len(set(bound.values())) == len(bound)


class ICudaEngine:
    def __init__(self, graph, cuda, module):
        self._module = module
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session, self._cuda = onnxruntime.InferenceSession(graph, options), cuda
        self._names = [
            each.name for each in (*self._session.get_inputs(), *self._session.get_outputs())
        ]

    @property
    def num_io_tensors(self):
        return len(self._names)

    def get_tensor_name(self, index):
        return self._names[index]

    def get_tensor_shape(self, name):
        zeros = {
            each.name: np.zeros(each.shape, TYPES[each.type]) for each in self._session.get_inputs()
        }
        return real_trt.Dims(self._session.run([name], zeros)[0].shape)

    def create_runtime_config(self):
        assert self._module.__name__ == "tensorrt_rtx"
        return IRuntimeConfig()

    def create_execution_context(self, runtime_config=None):
        if runtime_config:
            self._module.strategy = runtime_config.cuda_graph_strategy
            self._module.compiles += not runtime_config._cache._kernels
            runtime_config._cache._kernels = b"compiled"
        return IExecutionContext(self)


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        onnx.checker.check_model(model)
        self._network.graph = model
        return True


class IBuilderConfig:
    __slots__ = "_target", "num_compute_capabilities", "progress_monitor"

    def set_compute_capability(self, compute_capability, index):
        self._target = compute_capability
        return index < self.num_compute_capabilities

    def clear_flag(self, flag):
        assert isinstance(flag, real_trt.BuilderFlag)


def library(cuda, name="tensorrt_rtx", version="1.7.1"):
    module = SimpleNamespace(
        __name__=name,
        __version__=version,
        OnnxParser=OnnxParser,
        builds=0,
        compiles=0,
        refuses_once=False,
    )
    for each in (
        "Logger",
        "NetworkDefinitionCreationFlag",
        "ComputeCapability",
        "BuilderFlag",
        "CudaGraphStrategy",
        "IProgressMonitor",
    ):
        setattr(module, each, getattr(real_trt, each))

    class Builder:
        def __init__(self, logger):
            assert isinstance(logger, real_trt.ILogger)

        def create_network(self, flags):
            assert flags >> int(real_trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED) & 1
            return SimpleNamespace()

        def create_builder_config(self):
            return IBuilderConfig()

        def build_serialized_network(self, network, config):
            module.builds += 1
            module.target = getattr(config, "_target", None)
            config.progress_monitor.phase_start("Building", None, 1)
            assert config.progress_monitor.step_complete("Building", 0)
            config.progress_monitor.phase_finish("Building")
            return memoryview(network.graph)

    class Runtime:
        def __init__(self, logger):
            assert isinstance(logger, real_trt.ILogger)

        def deserialize_cuda_engine(self, serialized_engine):
            refuses, module.refuses_once = module.refuses_once, False
            return None if refuses else ICudaEngine(serialized_engine, cuda, module)

    module.Builder, module.Runtime = Builder, Runtime
    return type(
        "Module",
        (),
        {"__getattr__": lambda _, key: getattr(module, key), "state": module, "__name__": name},
    )()
