"""One direction of a model on its back end, for frames of any size."""

from collections.abc import Callable
from functools import lru_cache

from evlive import images
from evlive.backends.base import Backend
from evlive.models.recipe import Tensors
from evlive.packets import Array, Size

KEPT_SIZES = 2  # a camera's whole frames, and a crop of them


class Runner:
    """Between `start` and `finish`, the caller is free to do other work."""

    def __init__(self, compile_for: Callable[[Size], Backend]) -> None:
        self.backend_for = lru_cache(KEPT_SIZES)(compile_for)
        self._running: tuple[Backend, Array] | None = None

    def run(self, size: Size, tensors: Tensors, restart: bool) -> Array | None:
        """`start` and `finish` in one, for a caller that has nothing to do meanwhile."""
        backend = self._ready_backend(size, tensors, restart)
        return _checked(backend, backend.step(tensors), tensors["frame"])

    def start(self, size: Size, tensors: Tensors, restart: bool) -> None:
        backend = self._ready_backend(size, tensors, restart)
        backend.start_step(tensors)
        self._running = backend, tensors["frame"]

    def finish(self) -> Array | None:
        """Return the result, which lasts until the next `finish`, or None for a broken one."""
        assert self._running
        backend, frame = self._running
        self._running = None
        return _checked(backend, backend.finish_step(), frame)

    def abandon(self) -> None:
        if self._running:
            self.finish()

    def _ready_backend(self, size: Size, tensors: Tensors, restart: bool) -> Backend:
        backend = self.backend_for(size)
        if restart:
            backend.reset(tensors["frame"])
        return backend


def _checked(backend: Backend, result: Array, frame: Array) -> Array | None:
    block = backend.graph.model.card.unfold if backend.unfolds else 1
    if images.looks_broken(result[::block, ::block], frame):
        backend.reset(frame)
        return None
    return result
