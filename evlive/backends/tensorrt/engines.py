"""Builds TensorRT engines, and keeps them in the user's cache."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evlive.backends.base import Graph
from evlive.backends.tensorrt.device import Gpu
from evlive.errors import EvliveError, Report, import_extra, quiet

RTX = "tensorrt_rtx"
RTX_CAPABILITIES = {(7, 5), (8, 0), (8, 6), (8, 9), (12, 0), (12, 1)}
DIGEST_BYTES = 32  # a cached file is its plan's SHA-256, then the plan


def library_for(gpu: Gpu) -> Any:
    """TensorRT-RTX where it is installed and knows the card, else classic TensorRT."""
    rtx_fits = gpu.capability in RTX_CAPABILITIES
    if rtx_fits and (find_spec(RTX) or not find_spec("tensorrt")):
        return import_extra(RTX, "gpu")
    classic = import_extra("tensorrt", "tensorrt")
    if int(classic.__version__.split(".")[0]) < 10:
        raise EvliveError(f"TensorRT {classic.__version__} is too old; install version 10 or newer")
    return classic


@cache
def logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


def build_plan(
    trt: Any, onnx_bytes: bytes, capability: tuple[int, int], report: Report = quiet
) -> bytes:
    builder = trt.Builder(logger(trt))
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger(trt))
    if not parser.parse(onnx_bytes):
        raise EvliveError(
            f"TensorRT refuses the graph ({parser.get_error(0).desc()}); try --backend cuda"
        )
    config = builder.create_builder_config()
    if trt.__name__ == RTX:  # its default targets leave Turing out
        config.num_compute_capabilities = 1
        config.set_compute_capability(
            getattr(trt.ComputeCapability, "SM{}{}".format(*capability)), 0
        )
    else:  # TF32's ten bits would round the fixed resampling kernels
        config.clear_flag(trt.BuilderFlag.TF32)
    config.progress_monitor = monitor = _monitor(trt, report)
    plan = builder.build_serialized_network(network, config)
    del monitor  # it had to outlive the build
    if plan is None:
        raise EvliveError("TensorRT could not build an engine; try --backend cuda")
    return bytes(plan)


def load_engine(trt: Any, runtime: Any, graph: Graph, gpu: Gpu, report: Report) -> Any:
    """Take the engine from the cache; build it if it is missing, damaged or stale."""
    from filelock import FileLock
    from platformdirs import user_cache_path

    onnx_bytes = graph.to_onnx().SerializeToString()  # holds the shapes and the precision
    key = hashlib.sha256(
        onnx_bytes + f"{trt.__name__} {trt.__version__} {gpu}".encode()
    ).hexdigest()
    path = user_cache_path("evlive", ensure_exists=True) / f"{key[:32]}.engine"
    with FileLock(path.with_suffix(".lock")):
        plan = _read_plan(path)
        if plan and (engine := runtime.deserialize_cuda_engine(plan)) is not None:
            return engine
        report(f"Building a TensorRT engine for {graph.model.name}; this is done once")
        plan = build_plan(trt, onnx_bytes, gpu.capability, report)
        partial = path.with_suffix(".partial")
        partial.write_bytes(hashlib.sha256(plan).digest() + plan)
        partial.replace(path)
    if (engine := runtime.deserialize_cuda_engine(plan)) is None:
        raise EvliveError(
            f"TensorRT cannot load its own engine on the {gpu.name}; update the driver"
        )
    return engine


def _read_plan(path: Path) -> bytes | None:
    stored = path.read_bytes() if path.exists() else b""
    plan = stored[DIGEST_BYTES:]
    return plan if hashlib.sha256(plan).digest() == stored[:DIGEST_BYTES] else None


def _monitor(trt: Any, report: Report) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self._outermost: dict[str, int] = {}

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            if not parent_phase:
                self._outermost[phase_name] = num_steps

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in self._outermost:
                report(
                    f"Building a TensorRT engine: step {step + 1} of {self._outermost[phase_name]}"
                )
            return True

        def phase_finish(self, phase_name: str) -> None:
            self._outermost.pop(phase_name, None)

    return Monitor()
