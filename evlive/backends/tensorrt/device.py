"""The few calls of the CUDA runtime that running an engine needs."""

import ctypes
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from evlive.backends import nvidia
from evlive.errors import EvliveError, import_extra
from evlive.packets import Array


def runtime() -> Any:
    return import_extra("cuda.bindings.runtime", nvidia.find_driver().extra)


def checked(returned: tuple[Any, ...]) -> Any:
    """Every call returns its status first, and then its value if it has one."""
    status, *values = returned
    if int(status):
        raise EvliveError(
            f"CUDA failed with {status.name}; check the GPU and its driver with nvidia-smi"
        )
    return values[0] if values else None


def card_in_use() -> nvidia.Gpu:
    """Of several cards, CUDA_VISIBLE_DEVICES decides."""
    driver = nvidia.find_driver()
    _require_turing(driver.card)  # first, so that nobody installs TensorRT in vain
    cuda = runtime()
    generation = checked(cuda.cudaRuntimeGetVersion()) // 1000
    driver.require_cuda(generation, "extra", f"'evlive[{driver.extra}]' in a new environment")
    found = checked(cuda.cudaGetDeviceProperties(checked(cuda.cudaGetDevice())))
    card = nvidia.Gpu(bytes(found.name).partition(b"\0")[0].decode(), (found.major, found.minor))
    _require_turing(card)
    return card


def _require_turing(card: nvidia.Gpu) -> None:
    if card.capability < nvidia.TURING:
        raise EvliveError(f"the {card.name} is too old for TensorRT, and takes the cuda back end")


class CudaStream:
    """A CUDA stream and the memory used on it. Whatever is put on it runs later, in order."""

    def __init__(self) -> None:
        self._cuda = cuda = runtime()
        self.handle = checked(cuda.cudaStreamCreateWithFlags(cuda.cudaStreamNonBlocking))
        self._owned: list[tuple[Callable[[Any], Any], Any]] = [
            (cuda.cudaStreamDestroy, self.handle)
        ]

    def close(self) -> None:
        self._cuda.cudaStreamSynchronize(self.handle)
        while self._owned:
            free, handle = self._owned.pop()
            free(handle)

    def device_memory(self, size: int) -> int:
        address = int(checked(self._cuda.cudaMalloc(size)))
        self._owned.append((self._cuda.cudaFree, address))
        checked(self._cuda.cudaMemsetAsync(address, 0, size, self.handle))
        return address

    def pinned_array(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        address = int(checked(self._cuda.cudaMallocHost(size)))
        memory = (ctypes.c_byte * size).from_address(address)
        weakref.finalize(memory, self._cuda.cudaFreeHost, address)  # views may outlive the stream
        return np.ctypeslib.as_array(memory).view(dtype).reshape(shape)

    def upload(self, address: int, array: Array) -> None:
        self._copy(address, array.ctypes.data, array.nbytes, "cudaMemcpyHostToDevice")

    def download(self, array: Array, address: int) -> None:
        self._copy(array.ctypes.data, address, array.nbytes, "cudaMemcpyDeviceToHost")

    def copy(self, target: int, source: int, size: int) -> None:
        self._copy(target, source, size, "cudaMemcpyDeviceToDevice")

    def _copy(self, target: int, source: int, size: int, direction: str) -> None:
        kind = getattr(self._cuda.cudaMemcpyKind, direction)
        checked(self._cuda.cudaMemcpyAsync(target, source, size, kind, self.handle))

    def wait(self) -> None:
        checked(self._cuda.cudaStreamSynchronize(self.handle))

    def recorded(self, work: Callable[[], None]) -> Callable[[], None]:
        """Return a replay of `work` as one CUDA graph, or `work` itself if it allows none."""
        cuda = self._cuda
        # Relaxed, since the collector may free another back end's memory at any moment.
        mode = cuda.cudaStreamCaptureMode.cudaStreamCaptureModeRelaxed
        checked(cuda.cudaStreamBeginCapture(self.handle, mode))
        whole = True
        try:
            work()
        except EvliveError:
            whole = False
        finally:
            status, graph = cuda.cudaStreamEndCapture(self.handle)
        if int(status):
            cuda.cudaGetLastError()  # clears it
            return work
        self._owned.append((cuda.cudaGraphDestroy, graph))
        if not whole:
            return work
        replay = checked(cuda.cudaGraphInstantiate(graph, 0))
        self._owned.append((cuda.cudaGraphExecDestroy, replay))
        return lambda: checked(cuda.cudaGraphLaunch(replay, self.handle))
