"""The few calls of the CUDA runtime that running an engine needs."""

import ctypes
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from evlive.errors import EvliveError, import_extra
from evlive.packets import Array


def runtime() -> Any:
    return import_extra("cuda.bindings.runtime", "gpu")


def checked(returned: tuple[Any, ...]) -> Any:
    """Every call returns its status first, and then its value if it has one."""
    status, *values = returned
    if int(status):
        raise EvliveError(
            f"CUDA failed with {status.name}; check the GPU and its driver with nvidia-smi"
        )
    return values[0] if values else None


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: tuple[int, int]
    driver: int

    @classmethod
    def current(cls) -> "Gpu":
        cuda = runtime()
        checked(cuda.cudaGetDeviceCount())
        found = checked(cuda.cudaGetDeviceProperties(checked(cuda.cudaGetDevice())))
        name = bytes(found.name).partition(b"\0")[0].decode()
        return cls(name, (found.major, found.minor), checked(cuda.cudaDriverGetVersion()))


class Stream:
    """A CUDA stream and the memory used on it, all freed with this object."""

    def __init__(self) -> None:
        self._cuda = cuda = runtime()
        self.handle = checked(cuda.cudaStreamCreate())
        self._owned: list[tuple[Callable[[Any], Any], Any]] = [
            (cuda.cudaStreamDestroy, self.handle)
        ]
        weakref.finalize(self, _release, self._owned)

    def device_memory(self, size: int) -> int:
        address = int(checked(self._cuda.cudaMalloc(size)))
        self._owned.append((self._cuda.cudaFree, address))
        return address

    def pinned_array(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        address = int(checked(self._cuda.cudaMallocHost(size)))
        memory = (ctypes.c_byte * size).from_address(address)
        weakref.finalize(memory, self._cuda.cudaFreeHost, address)  # views may outlive the stream
        return np.ctypeslib.as_array(memory).view(dtype).reshape(shape)

    def upload(self, address: int, array: Array) -> None:
        kind = self._cuda.cudaMemcpyKind.cudaMemcpyHostToDevice
        checked(
            self._cuda.cudaMemcpyAsync(address, array.ctypes.data, array.nbytes, kind, self.handle)
        )

    def download(self, array: Array, address: int) -> None:
        kind = self._cuda.cudaMemcpyKind.cudaMemcpyDeviceToHost
        checked(
            self._cuda.cudaMemcpyAsync(array.ctypes.data, address, array.nbytes, kind, self.handle)
        )

    def wait(self) -> None:
        checked(self._cuda.cudaStreamSynchronize(self.handle))


def _release(owned: list[tuple[Callable[[Any], Any], Any]]) -> None:
    for free, handle in reversed(owned):
        free(handle)
