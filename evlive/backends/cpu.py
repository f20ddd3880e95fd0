"""The `cpu` back end: OpenVINO."""

import os
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from evlive.backends.base import ALL_THREADS, Backend, Graph, check_not_forked
from evlive.errors import EvliveError, Report, quiet
from evlive.models.card import Model, Precision
from evlive.models.graphs import with_shapes
from evlive.models.recipe import Tensors
from evlive.models.signature import NEXT, RESULT
from evlive.packets import Array

if TYPE_CHECKING:
    import onnx

_core_limit = ALL_THREADS


def limit_cores(count: int) -> None:
    """Leave the other cores to other processes. It holds for networks that are started later."""
    global _core_limit
    _core_limit = count
    cv2.setNumThreads(count)


def core_count() -> int:
    return _core_limit or cv2.getNumberOfCPUs()


@cache
def _runtime() -> tuple[ModuleType, Any]:
    # Merely importing OpenVINO reports to Google Analytics unless this is set first.
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    try:
        import openvino
    except ImportError as error:
        raise EvliveError(
            f"OpenVINO does not import ({error}); run: pip install openvino"
        ) from error
    return openvino, openvino.Core()


def plain_requests(
    graph: "onnx.ModelProto", shapes: Mapping[str, tuple[int, ...]], count: int, may_narrow: bool
) -> list[Any]:
    """Prepare a small graph that holds its weights. Shapes have no batch.

    The requests can run at once, each on one thread: its many short steps gain nothing from more.
    """
    precision = CpuBackend.precisions()[0] if may_narrow else "fp32"
    compiled = _compiled(_fixed(graph, shapes, precision), precision, count, streams=count)
    return [compiled.create_infer_request() for _ in range(count)]


def compiled_for_speed(path: Path, shapes: Mapping[str, tuple[int, ...]]) -> Any:
    """Compile a graph that holds its weights, for all cores and in 16 bits where that is native."""
    import onnx

    precision = CpuBackend.precisions()[0]
    return _compiled(_fixed(onnx.load(path), shapes, precision), precision)


def _fixed(
    graph: "onnx.ModelProto", shapes: Mapping[str, tuple[int, ...]], precision: Precision
) -> "onnx.ModelProto":
    from evlive.backends.precision import narrowed

    check_not_forked()
    graph = with_shapes(graph, {name: (1, *shape) for name, shape in shapes.items()})
    return graph if precision == "fp32" else narrowed(graph, precision)


def _compiled(
    graph: "onnx.ModelProto", precision: Precision, threads: int = ALL_THREADS, streams: int = 1
) -> Any:
    core = _runtime()[1]
    settings = {
        # Left alone, OpenVINO would take the sampling grids to 16 bits too.
        "INFERENCE_PRECISION_HINT": "f32" if precision == "fp32" else "dynamic",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads or _core_limit,
        "ENABLE_CPU_PINNING": False,  # capture and the window share these cores
    }
    if streams > 1:
        settings["NUM_STREAMS"] = streams
    return core.compile_model(core.read_model(graph.SerializeToString()), "CPU", settings)


class CpuBackend(Backend):
    name = "cpu"

    @classmethod
    def precisions(cls) -> list[Precision]:
        native = "BF16" in _runtime()[1].get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        return ["bf16", "fp32"] if native else ["fp32"]

    @classmethod
    def thread_split(cls, model: Model) -> list[int]:
        """Threads that share a step wait at every layer, so frames without state run apart."""
        cores = core_count()
        return [ALL_THREADS] if model.card.state or cores == 1 else [cores // 2] * 2

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        super().__init__(graph)
        openvino = _runtime()[0]
        compiled = _compiled(graph.to_onnx(), graph.precision, graph.threads)
        self._request = compiled.create_infer_request()
        self._used = {name for port in compiled.inputs for name in port.names}
        self._share = partial(openvino.Tensor, shared_memory=True)
        self._inputs: Tensors = {}  # the running step reads these in place
        result = compiled.output(RESULT)
        self._results = [openvino.Tensor(result.element_type, result.shape) for _ in range(2)]
        # Each state has two buffers that swap roles, so it is never copied.
        self._state = {
            name: [self._share(np.zeros(shape, np.float32)) for _ in range(2)]
            for name, shape in graph.signature.state.items()
        }

    def _load_state(self, state: Tensors) -> None:
        for name, values in state.items():
            self._state[name][0].data[0] = values

    def step(self, tensors: Tensors) -> Array:
        """In the caller's thread: handed to another and waited for, it often takes half longer."""
        self._bind(tensors)
        self._request.infer(share_outputs=True)
        return self._results[0].data[0]

    def start_step(self, tensors: Tensors) -> None:
        self._bind(tensors)
        self._request.start_async()

    def _bind(self, tensors: Tensors) -> None:
        check_not_forked()
        request = self._request
        self._inputs = {
            name: np.ascontiguousarray(tensors[name][None]) for name in self._used & tensors.keys()
        }
        for name, values in self._inputs.items():
            request.set_tensor(name, self._share(values))
        for name, pair in self._state.items():
            request.set_tensor(name, pair[0])
            request.set_tensor(NEXT + name, pair[1])
            pair.reverse()
        self._results.reverse()
        request.set_tensor(RESULT, self._results[0])

    def finish_step(self) -> Array:
        self._request.wait()
        result: Array = self._results[0].data[0]
        return result
