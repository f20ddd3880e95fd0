"""Runs an engine. Buffers are allocated once, and only inputs and the 8-bit image cross the bus."""

import math
import weakref
from functools import partial

import numpy as np

from evlive.backends.base import Backend, Graph
from evlive.backends.pinned import copy_to_pinned, input_type
from evlive.backends.tensorrt import engines
from evlive.backends.tensorrt.device import CudaStream, card_in_use
from evlive.errors import Report, quiet
from evlive.models.card import Precision
from evlive.models.recipe import Tensors
from evlive.models.signature import NEXT, RESULT
from evlive.packets import Array


class TensorRtBackend(Backend):
    name = "tensorrt"
    unfolds = True

    @classmethod
    def precisions(cls) -> list[Precision]:
        engines.library_for(card_in_use())
        return ["fp16", "fp32"]

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        from evlive.backends.tensorrt.device_graph import device_onnx

        super().__init__(graph)
        card = card_in_use()
        trt = engines.library_for(card)
        self._stream = stream = CudaStream()  # first: reading cached kernels needs a CUDA context
        weakref.finalize(self, stream.close)
        onnx_bytes = device_onnx(graph).SerializeToString()  # holds the shapes and the precision
        made_for = f"{trt.__name__} {trt.__version__} {card} {engines.THIS_CARD}"
        with engines.cached_files(onnx_bytes + made_for.encode(), report) as files:
            engine = engines.LoadedEngine(trt, card, onnx_bytes, files, report)
            self._allocate(engine)
            launch = partial(engine.enqueue, int(stream.handle))
            launch()  # the first run sets things up, which a capture would forbid
            stream.wait()
            engine.keep_kernels()
        self._engine = engine
        self._launch = launch if engine.replays_itself else stream.recorded(launch)

    def _allocate(self, engine: engines.LoadedEngine) -> None:
        """A CUDA graph holds addresses, so each tensor keeps its own for good."""
        graph = self.graph
        self._inputs = {
            name: self._stream.pinned_array(shape, input_type(graph.precision))
            for name, shape in graph.signature.inputs.items()
            if name in engine.names
        }
        result_type = np.float32 if graph.backward else np.uint8
        # The caller reads one while the device fills the other.
        self._results = [
            self._stream.pinned_array(engine.shape(RESULT), result_type) for _ in range(2)
        ]
        self._state_bytes = {
            name: 4 * math.prod(shape) for name, shape in graph.signature.state.items()
        }
        sizes = {name: array.nbytes for name, array in self._inputs.items()}
        sizes[RESULT] = self._results[0].nbytes
        for name, size in self._state_bytes.items():
            sizes[name] = sizes[NEXT + name] = size
        self._addresses = {name: self._stream.device_memory(size) for name, size in sizes.items()}
        for name, address in self._addresses.items():
            engine.bind(name, address)

    def _load_state(self, state: Tensors) -> None:
        held = {name: np.ascontiguousarray(values, np.float32) for name, values in state.items()}
        for name, values in held.items():
            self._stream.upload(self._addresses[name], values)
        self._stream.wait()

    def start_step(self, tensors: Tensors) -> None:
        stream = self._stream
        addresses = self._addresses
        for name, pinned in self._inputs.items():
            copy_to_pinned(tensors[name], pinned)
            stream.upload(addresses[name], pinned)
        self._launch()
        self._results.reverse()
        stream.download(self._results[0], addresses[RESULT])
        for name, size in self._state_bytes.items():
            stream.copy(addresses[name], addresses[NEXT + name], size)

    def finish_step(self) -> Array:
        self._stream.wait()
        result: Array = self._results[0][0]
        return result
