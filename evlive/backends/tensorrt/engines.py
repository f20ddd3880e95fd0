"""Builds TensorRT engines, keeps them in the user's cache, and gets them ready to run."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from evlive.backends import nvidia
from evlive.errors import EvliveError, Report, import_extra, once, quiet
from evlive.files import write_file

RTX, CLASSIC = "tensorrt_rtx", "tensorrt"
# Before 1.6, TensorRT-RTX hangs when several contexts run CUDA graphs at once.
OLDEST_VERSION = {RTX: "1.6", CLASSIC: "10"}
THIS_CARD = "CURRENT"  # an engine for a named target, such as SM89, can be slower
_UPDATE = f"install driver {nvidia.ADVISED_DRIVER[13]} or newer"
DIGEST_BYTES = 32  # a file is its content's SHA-256, then the content


def library_for(card: nvidia.Gpu) -> Any:
    """TensorRT-RTX where it is installed and knows the card, else classic TensorRT."""
    extra = nvidia.Driver(nvidia.find_driver().version, card).extra
    has_only_classic = find_spec(CLASSIC) and not find_spec(RTX)
    name = RTX if card.capability in nvidia.RTX_CAPABILITIES and not has_only_classic else CLASSIC
    trt = import_extra(name, extra)
    if nvidia.version_numbers(trt.__version__) < nvidia.version_numbers(OLDEST_VERSION[name]):
        raise EvliveError(
            f"{name} {trt.__version__} is too old; get {OLDEST_VERSION[name]} or newer with: "
            f"pip install --upgrade 'evlive[{extra}]'"
        )
    return trt


@cache
def logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


def build_plan(trt: Any, onnx_bytes: bytes, target: str, report: Report = quiet) -> bytes:
    """`target` names one of TensorRT-RTX's compute capabilities. All but THIS_CARD need no GPU."""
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
        config.set_compute_capability(getattr(trt.ComputeCapability, target), 0)
    config.clear_flag(trt.BuilderFlag.TF32)  # its ten bits would round the fixed resampling kernels
    config.progress_monitor = monitor = _monitor(trt, report)
    plan = builder.build_serialized_network(network, config)
    del monitor  # it had to outlive the build
    if plan is None:
        raise EvliveError("TensorRT could not build an engine; try --backend cuda")
    return bytes(plan)


@dataclass(frozen=True)
class Cached:
    path: Path
    report: Report

    def read(self) -> bytes | None:
        """Return None if it is missing, unreadable or damaged."""
        try:
            stored = self.path.read_bytes()
        except OSError:
            return None
        content = stored[DIGEST_BYTES:]
        return content if hashlib.sha256(content).digest() == stored[:DIGEST_BYTES] else None

    def write(self, content: bytes) -> None:
        if content == self.read():
            return
        try:
            write_file(self.path, hashlib.sha256(content).digest() + content, overwrite=True)
        except (EvliveError, OSError):
            self.report(
                f"cannot write to the cache {self.path.parent}, so TensorRT starts slowly each time"
            )


@contextmanager
def cached_files(identity: bytes, report: Report) -> Iterator[tuple[Cached, Cached]]:
    """Yield an engine's plan and its kernels. A second process waits, and then finds them made."""
    from filelock import FileLock
    from platformdirs import user_cache_path

    path = user_cache_path("evlive") / hashlib.sha256(identity).hexdigest()[:32]
    report = once(report)
    with ExitStack() as stack:
        with suppress(OSError):  # a read-only cache has no writer to wait for
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        engine, kernels = (Cached(path.with_suffix(end), report) for end in (".engine", ".kernels"))
        yield engine, kernels


class LoadedEngine:
    """An engine with its execution context. It is built if its plan is missing, damaged or stale.

    TensorRT-RTX compiles its kernels for the card as it starts, and replays them as a CUDA graph.
    """

    def __init__(
        self,
        trt: Any,
        card: nvidia.Gpu,
        onnx_bytes: bytes,
        files: tuple[Cached, Cached],
        report: Report,
    ) -> None:
        plan_file, self._kernel_file = files
        runtime = trt.Runtime(logger(trt))
        plan = plan_file.read()
        engine = runtime.deserialize_cuda_engine(plan) if plan else None
        if engine is None:
            report("Building a TensorRT engine; this is done once for each model and frame size")
            plan_file.write(plan := build_plan(trt, onnx_bytes, THIS_CARD, report))
            engine = runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise EvliveError(f"TensorRT cannot load its own engine on the {card.name}; {_UPDATE}")
        self.replays_itself = trt.__name__ == RTX
        config = kernels = None
        if self.replays_itself:
            config = engine.create_runtime_config()
            config.cuda_graph_strategy = trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
            kernels = config.create_runtime_cache()
            if stored := self._kernel_file.read():
                kernels.deserialize(stored)  # it passes over those of another driver
            config.set_runtime_cache(kernels)
            self._context = engine.create_execution_context(config)
        else:
            self._context = engine.create_execution_context()
        if self._context is None:
            raise EvliveError(
                f"TensorRT cannot start on the {card.name}; free some of its memory, or {_UPDATE}"
            )
        # Each must outlive those before it, and attributes are freed in the order of their making.
        self._config = config
        self._kernels = kernels
        self._engine = engine
        self._runtime = runtime
        self.names = {engine.get_tensor_name(index) for index in range(engine.num_io_tensors)}

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._engine.get_tensor_shape(name))

    def bind(self, name: str, address: int) -> None:
        if not self._context.set_tensor_address(name, address):
            raise EvliveError(f"TensorRT refuses the buffer for {name}; try --backend cuda")

    def enqueue(self, stream: int) -> None:
        if not self._context.execute_async_v3(stream):
            raise EvliveError("TensorRT failed to run its engine; try --backend cuda")

    def keep_kernels(self) -> None:
        """Call it after the first run, which may compile more."""
        if self._kernels is not None and (compiled := self._kernels.serialize()) is not None:
            self._kernel_file.write(bytes(compiled))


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
