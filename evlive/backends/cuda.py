"""The `cuda` back end: torch in half precision, replayed as a CUDA graph."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from evlive.backends.base import Backend, Graph
from evlive.errors import EvliveError, Report, import_extra, quiet
from evlive.models.card import Precision
from evlive.models.recipe import Tensors
from evlive.packets import Array

WARM_UP_STEPS = 3  # cuDNN picks its kernels in these, which a capture would forbid


class CudaBackend(Backend):
    name = "cuda"
    device: ClassVar[str] = "cuda"

    @classmethod
    def precisions(cls) -> list[Precision]:
        torch = import_extra("torch", "train")
        if cls.device == "cuda" and not torch.cuda.is_available():
            if torch.version.cuda is None:
                raise EvliveError(
                    f"torch {torch.__version__} was built without CUDA; install a CUDA build"
                )
            raise EvliveError("torch finds no NVIDIA GPU; check the driver with nvidia-smi")
        return ["fp16", "fp32"]

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        import torch

        from evlive.models.networks.building import load_network
        from evlive.models.networks.step import Step

        super().__init__(graph)
        signature, self._on_gpu = graph.signature, self.device == "cuda"
        step: Any = Step(load_network(graph.model), signature, graph.backward).requires_grad_(False)
        self._step = step.to(self.device, memory_format=torch.channels_last)
        half = graph.precision == "fp16"
        self._autocast = partial(
            torch.autocast, self.device, torch.float16, half, cache_enabled=False
        )
        self._arguments = {
            name: torch.zeros(shape, device=self.device)
            for name, shape in signature.arguments.items()
        }
        self._staging = {
            name: torch.zeros(shape, pin_memory=self._on_gpu)
            for name, shape in signature.inputs.items()
        }
        first = self._advance()
        self._result = torch.empty(first.shape, dtype=first.dtype, pin_memory=self._on_gpu)
        self._launch = self._run
        if self._on_gpu:
            self._capture()

    def _advance(self) -> Any:
        with self._autocast():
            result, *state = self._step(*self._arguments.values())
        for name, values in zip(self.graph.signature.state, state, strict=True):
            self._arguments[name].copy_(values)
        return result.contiguous()

    def _run(self) -> None:
        for name, staged in self._staging.items():
            self._arguments[name].copy_(staged, non_blocking=True)
        self._result.copy_(self._advance(), non_blocking=True)

    def _capture(self) -> None:
        import torch

        side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                self._run()
        side.synchronize()
        recorded = torch.cuda.CUDAGraph()
        with torch.cuda.graph(recorded, capture_error_mode="thread_local"):
            self._run()

        def replay() -> None:
            recorded.replay()
            torch.cuda.current_stream().synchronize()

        self._launch = replay

    def _load_state(self, state: Tensors) -> None:
        for name, values in state.items():
            self._arguments[name].copy_(self._arguments[name].new_tensor(values))

    def start_step(self, tensors: Tensors) -> None:
        for name, staged in self._staging.items():
            np.copyto(staged.numpy()[0], tensors[name])

    def finish_step(self) -> Array:
        self._launch()
        result: Array = self._result.numpy()[0]
        return result
