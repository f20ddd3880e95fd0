"""The `cuda` back end: torch in half precision, replayed as a CUDA graph."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from evlive.backends import nvidia
from evlive.backends.base import Backend, Graph
from evlive.backends.pinned import copy_to_pinned, input_type
from evlive.errors import EvliveError, Report, import_extra, quiet
from evlive.models.card import Precision
from evlive.models.recipe import Tensors
from evlive.packets import Array

WARM_UP_STEPS = 3  # cuDNN picks its kernels in these, which a capture would forbid
VOLTA = 7, 0  # most cards before it are far slower in half precision
OLDER_TORCH = "torch's build for CUDA 12.6, as pytorch.org shows"

# torch allows one graph capture at a time in a process, and cuDNN's settings are global too.
_STARTING = threading.Lock()


class CudaBackend(Backend):
    name = "cuda"
    unfolds = True
    device: ClassVar[str] = "cuda"

    @classmethod
    def precisions(cls) -> list[Precision]:
        driver = nvidia.find_driver()
        needs_older = driver.cuda < 13 or driver.card.capability < nvidia.TURING
        try:
            torch = import_extra("torch", "train")
        except EvliveError:
            if needs_older:
                raise EvliveError(f"torch is not installed; install {OLDER_TORCH}") from None
            raise
        if cls.device == "cuda":
            _check_build(torch, driver)
        return ["fp32"] if driver.card.capability < VOLTA else ["fp16", "fp32"]

    def __init__(self, graph: Graph, report: Report = quiet) -> None:
        import torch

        from evlive.models.networks.building import load_network
        from evlive.models.networks.step import Step

        super().__init__(graph)
        signature = graph.signature
        self._on_gpu = self.device == "cuda"
        step: Any = Step(load_network(graph.model), signature, graph.backward).requires_grad_(False)
        self._step = step.to(self.device, memory_format=torch.channels_last)
        sent = getattr(torch, input_type(graph.precision).name)
        self._pinned = {
            name: torch.zeros(shape, dtype=sent, pin_memory=self._on_gpu)
            for name, shape in signature.inputs.items()
        }
        self._inputs = {
            name: each.to(self.device, copy=True) for name, each in self._pinned.items()
        }
        self._state = {
            name: torch.zeros(shape, device=self.device) for name, shape in signature.state.items()
        }
        with _STARTING, _exact_convolutions():
            self._image = self._advance()
            self._replay = self._recorded() if self._on_gpu else None
        # The caller reads one while the device fills the other.
        self._results = [
            torch.empty(self._image.shape, dtype=self._image.dtype, pin_memory=self._on_gpu)
            for _ in range(2)
        ]
        self._done: Any = torch.cuda.Event() if self._on_gpu else None  # type: ignore[no-untyped-call]

    def _advance(self) -> Any:
        import torch

        inputs = [each.float() for each in self._inputs.values()]
        half = self.graph.precision == "fp16"
        with torch.autocast(self.device, torch.float16, half, cache_enabled=False):
            result, *state = self._step(*inputs, *self._state.values())
        for kept, values in zip(self._state.values(), state, strict=True):
            kept.copy_(values)
        if not self.graph.backward:
            result = _unfolded(result, self.graph.model.card.unfold)
        return result.contiguous()

    def _run(self) -> None:
        for name, pinned in self._pinned.items():
            self._inputs[name].copy_(pinned, non_blocking=True)
        self._image.copy_(self._advance())

    def _recorded(self) -> Callable[[], None]:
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
        return recorded.replay

    def _load_state(self, state: Tensors) -> None:
        for name, values in state.items():
            self._state[name].copy_(self._state[name].new_tensor(values))

    def start_step(self, tensors: Tensors) -> None:
        for name, pinned in self._pinned.items():
            copy_to_pinned(tensors[name], pinned.numpy())
        (self._replay or self._run)()
        self._results.reverse()
        self._results[0].copy_(self._image, non_blocking=True)
        if self._on_gpu:
            self._done.record()

    def finish_step(self) -> Array:
        if self._on_gpu:
            self._done.synchronize()
        result: Array = self._results[0].numpy()[0]
        return result


@contextmanager
def _exact_convolutions() -> Iterator[None]:
    """Let cuDNN pick its fastest kernels without TF32, whose ten bits would round the resampling.

    `cudnn.flags` is of no use: it raises once the caller's program has set `conv.fp32_precision`.
    """
    import torch

    cudnn: Any = torch.backends.cudnn
    before = cudnn.enabled, cudnn.benchmark, cudnn.conv.fp32_precision
    cudnn.enabled, cudnn.benchmark, cudnn.conv.fp32_precision = True, True, "ieee"
    try:
        yield
    finally:
        cudnn.enabled, cudnn.benchmark, cudnn.conv.fp32_precision = before


def _unfolded(result: Any, block: int) -> Any:
    """(1, H, W, colours block^2) -> (1, H block, W block, colours)."""
    _, height, width, _ = result.shape
    blocks = result.reshape(height, width, -1, block, block).permute(0, 3, 1, 4, 2)
    return blocks.reshape(1, height * block, width * block, -1)


def _check_build(torch: Any, driver: nvidia.Driver) -> None:
    if torch.version.cuda is None:
        raise EvliveError(f"torch {torch.__version__} was built without CUDA; install a CUDA build")
    generation = int(torch.version.cuda.partition(".")[0])
    driver.require_cuda(generation, "torch", OLDER_TORCH)
    if not torch.cuda.is_available():
        raise EvliveError("torch finds no NVIDIA GPU; check CUDA_VISIBLE_DEVICES and nvidia-smi")
    major, minor = torch.cuda.get_device_capability()
    # Such as sm_75, sm_90a and compute_120.
    oldest = min(int(each.split("_")[1].rstrip("af")) for each in torch.cuda.get_arch_list())
    if 10 * major + minor < oldest:
        raise EvliveError(
            f"torch {torch.__version__} has no code for the {torch.cuda.get_device_name()}; "
            f"install {OLDER_TORCH}"
        )
