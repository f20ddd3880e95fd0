"""Runs an engine. Buffers are allocated once, and only inputs and the 8-bit image cross the bus."""

import numpy as np

from evlive.backends.base import Backend, Graph
from evlive.backends.tensorrt import engines
from evlive.backends.tensorrt.device import Gpu, Stream
from evlive.errors import EvliveError, Report, quiet
from evlive.models.card import Precision
from evlive.models.recipe import Tensors
from evlive.models.signature import NEXT, RESULT
from evlive.packets import Array


class TensorRtBackend(Backend):
    name = "tensorrt"

    @classmethod
    def precisions(cls) -> list[Precision]:
        engines.library_for(Gpu.current())
        return ["fp16", "fp32"]

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        super().__init__(graph)
        gpu = Gpu.current()
        trt = engines.library_for(gpu)
        self._runtime = trt.Runtime(engines.logger(trt))
        self._engine = engine = engines.load_engine(trt, self._runtime, graph, gpu, report)
        self._context = engine.create_execution_context()
        if self._context is None:
            raise EvliveError(f"TensorRT cannot start on the {gpu.name}; free some of its memory")
        self._stream = stream = Stream()
        used = {engine.get_tensor_name(index) for index in range(engine.num_io_tensors)}
        self._host = {
            name: stream.pinned_array(shape, np.float32)
            for name, shape in graph.signature.inputs.items()
            if name in used
        }
        self._inputs = list(self._host)
        result_type = np.float32 if graph.backward else np.uint8
        self._host[RESULT] = stream.pinned_array(
            tuple(engine.get_tensor_shape(RESULT)), result_type
        )
        self._device = {
            name: stream.device_memory(array.nbytes) for name, array in self._host.items()
        }
        for name, address in self._device.items():
            self._bind(name, address)
        # Each state has two buffers that swap roles, so it is never copied.
        self._state = {
            name: [stream.device_memory(4 * int(np.prod(shape))) for _ in range(2)]
            for name, shape in graph.signature.state.items()
        }

    def _bind(self, name: str, address: int) -> None:
        if not self._context.set_tensor_address(name, address):
            raise EvliveError(f"TensorRT refuses the buffer for {name}; try --backend cuda")

    def _load_state(self, state: Tensors) -> None:
        for name, values in state.items():
            self._stream.upload(self._state[name][0], values)
        self._stream.wait()

    def start_step(self, tensors: Tensors) -> None:
        for name in self._inputs:
            np.copyto(self._host[name][0], tensors[name])
            self._stream.upload(self._device[name], self._host[name])
        for name, pair in self._state.items():
            self._bind(name, pair[0])
            self._bind(NEXT + name, pair[1])
            pair.reverse()
        if not self._context.execute_async_v3(int(self._stream.handle)):
            raise EvliveError("TensorRT failed to run its engine; try --backend cuda")

    def finish_step(self) -> Array:
        self._stream.download(self._host[RESULT], self._device[RESULT])
        self._stream.wait()
        result: Array = self._host[RESULT][0]
        return result
