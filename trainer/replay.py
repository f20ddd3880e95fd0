"""Small networks leave a GPU waiting for Python. A CUDA graph launches a whole step at once."""

from collections.abc import Callable

import torch

WARM_UP_CALLS = 3  # cuDNN chooses its kernels in these, which a capture does not allow


class Replayed:
    """Does what `work` does, which must read and write the same GPU tensors at every call."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._calls = 0
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._work()
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._calls == WARM_UP_CALLS + 1:
            # Capturing runs nothing. Other threads, such as NCCL's, may use CUDA meanwhile.
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._work()
        self._graph.replay()
