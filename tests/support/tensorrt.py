"""Stand-ins for TensorRT and the CUDA runtime.

Device memory is host memory, and an engine runs its ONNX graph on ONNX Runtime through the bound
addresses. Work on a stream is done only when it is synchronised, as late as a GPU may do it.
"""

import ctypes
import os
from types import SimpleNamespace

import numpy as np
import onnx
import tensorrt_rtx as real_trt
from cuda.bindings import runtime as real_cuda

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

OK = real_cuda.cudaError_t.cudaSuccess


class Cuda:
    cudaMemcpyKind = real_cuda.cudaMemcpyKind

    def __init__(self):
        self._device, self._pinned, self._queue = {}, {}, []
        self._name, self._capability, self._allocations, self._copied = (
            b"Stand-in 4090",
            (8, 9),
            0,
            0,
        )

    def _allocate(self, pool, size):
        self._allocations += 1
        memory = np.full(size, 0xFF, np.uint8)  # not a number, as any float
        pool[memory.ctypes.data] = memory
        return OK, memory.ctypes.data

    def cudaGetDeviceCount(self):
        return OK, 1

    def cudaGetDevice(self):
        return OK, 0

    def cudaDriverGetVersion(self):
        return OK, 13000

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(
            name=self._name, major=self._capability[0], minor=self._capability[1]
        )

    def cudaStreamCreate(self):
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

    def cudaMemcpyAsync(self, dst, src, count, kind, stream):
        on_device = dst if kind == self.cudaMemcpyKind.cudaMemcpyHostToDevice else src
        assert count <= self._device[on_device].nbytes
        self._copied += count
        self._queue.append(lambda: ctypes.memmove(dst, src, count))
        return (OK,)

    def cudaStreamSynchronize(self, stream):
        while self._queue:
            self._queue.pop(0)()
        return (OK,)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses = engine, {}

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return name in self._engine._names

    def execute_async_v3(self, stream_handle):
        engine, bound = self._engine, dict(self._addresses)
        memory = engine._cuda._device

        def run():
            feed = {
                each.name: memory[bound[each.name]].view(np.float32).reshape(each.shape)
                for each in engine._session.get_inputs()
            }
            for port, value in zip(
                engine._session.get_outputs(), engine._session.run(None, feed), strict=True
            ):
                memory[bound[port.name]][:] = value.reshape(-1).view(np.uint8)

        engine._cuda._queue.append(run)
        return set(bound) == set(engine._names) and len(set(bound.values())) == len(bound)


class ICudaEngine:
    def __init__(self, graph, cuda):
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
        zeros = {each.name: np.zeros(each.shape, np.float32) for each in self._session.get_inputs()}
        return real_trt.Dims(self._session.run([name], zeros)[0].shape)

    def create_execution_context(self):
        return IExecutionContext(self)


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        onnx.checker.check_model(model)
        self._network.graph = model
        return True


class IBuilderConfig:
    __slots__ = "num_compute_capabilities", "progress_monitor"

    def set_compute_capability(self, compute_capability, index):
        return index < self.num_compute_capabilities

    def clear_flag(self, flag):
        assert isinstance(flag, real_trt.BuilderFlag)


def library(cuda, name="tensorrt_rtx", version="1.7.1"):
    module = SimpleNamespace(
        __name__=name, __version__=version, OnnxParser=OnnxParser, builds=0, refuses_once=False
    )
    for each in (
        "Logger",
        "NetworkDefinitionCreationFlag",
        "ComputeCapability",
        "BuilderFlag",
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
            config.progress_monitor.phase_start("Building", None, 1)
            assert config.progress_monitor.step_complete("Building", 0)
            config.progress_monitor.phase_finish("Building")
            return memoryview(network.graph)

    class Runtime:
        def __init__(self, logger):
            assert isinstance(logger, real_trt.ILogger)

        def deserialize_cuda_engine(self, serialized_engine):
            refuses, module.refuses_once = module.refuses_once, False
            return None if refuses else ICudaEngine(serialized_engine, cuda)

    module.Builder, module.Runtime = Builder, Runtime
    return type(
        "Module",
        (),
        {"__getattr__": lambda _, key: getattr(module, key), "state": module, "__name__": name},
    )()
