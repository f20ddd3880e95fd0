"""Networks that see later frames too. They upscale a chunk at a time, so memory stays bounded."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from evlive.backends.base import ALL_THREADS
from evlive.backends.choice import Choice
from evlive.backends.cpu import core_count
from evlive.backends.two_way import reversed_voxels, with_futures
from evlive.engine.cleaning.events import Pixels
from evlive.engine.methods.base import UpscaledFrame
from evlive.engine.methods.network import NetworkMethod
from evlive.engine.methods.runner import Runner
from evlive.engine.motion.flow import FlowEstimator
from evlive.engine.tensors.encoder import Encoded
from evlive.engine.windows import Window
from evlive.errors import Report, quiet
from evlive.models.recipe import Tensors
from evlive.packets import Array, Size

# It gives this many frames at a time, having looked this many further ahead.
CHUNK_FRAMES = 16
LOOK_AHEAD_FRAMES = 12
SETTLED_FRAMES = 6  # a direction that has seen this many counts fully


class LookAheadMethod(NetworkMethod):
    _chunk_frames = CHUNK_FRAMES

    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        super().__init__(choice, report)
        self.supports.add("two_way")
        own_graph = self._card.backward_state is not None
        self._backward = Runner(partial(choice.start, report=report, backward=own_graph))
        self._held: list[Encoded] = []

    def prepare(self, frame_size: Size) -> None:
        super().prepare(frame_size)
        self._backward.backend_for(frame_size)

    def reset(self, hot_pixels: Pixels = ()) -> None:
        super().reset(hot_pixels)
        self._backward.abandon()
        self._held = []

    def push(self, window: Window) -> list[UpscaledFrame]:
        step = self._encode(window)
        upscaled = self.flush() if step.restart else []
        self._held.append(step)
        if len(self._held) == CHUNK_FRAMES + LOOK_AHEAD_FRAMES:
            upscaled += self._upscale_oldest(self._chunk_frames)
        return upscaled

    def flush(self) -> list[UpscaledFrame]:
        return self._upscale_oldest(len(self._held)) if self._held else []

    def _upscale_oldest(self, count: int) -> list[UpscaledFrame]:
        held = self._held
        self._held = held[count:]
        results = self._results(held, count)
        return [self._upscaled(step, result) for step, result in zip(held, results, strict=False)]

    @abstractmethod
    def _results(self, held: list[Encoded], count: int) -> Iterator[Array | None]:
        """Yield those of the first `count` steps."""


class BidirectionalMethod(LookAheadMethod):
    """For a network that was trained with a backward half, as the `paper` sizes are."""

    def _results(self, held: list[Encoded], count: int) -> Iterator[Array | None]:
        size = held[0].window.frame.size
        seen = with_futures(self._backward.backend_for(size), [step.tensors for step in held])
        for step, tensors in zip(held[:count], seen, strict=False):
            self._forward.start(size, tensors, step.restart)
            yield self._forward.finish()


class TwoWayMethod(LookAheadMethod):
    """Runs a causal network in both directions of time, and merges the two results."""

    _chunk_frames = CHUNK_FRAMES + 4  # its memory is short, so it need not look as far ahead
    _frames_seen = 0

    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        super().__init__(choice, report)
        # Threads that share a step wait at every layer, so each direction takes half of the cores.
        threads = max(core_count() // 2, 1) if self.backend == "cpu" else ALL_THREADS
        start = partial(choice.start, report=report, threads=threads)
        self._forward, self._backward = Runner(start), Runner(start)

    def _results(self, held: list[Encoded], count: int) -> Iterator[Array | None]:
        size = held[0].window.frame.size
        forwards = _Pass(self._forward, self._frames_seen)
        backwards = _Pass(self._backward, 0)
        for index, (tensors, restart) in enumerate(self._backward_inputs(held, size)):
            backwards.start(size, tensors, restart)
            if index < count:
                forwards.start(size, held[index].tensors, held[index].restart)
        pairs = zip(forwards.finish(), reversed(backwards.finish()), strict=False)
        self._frames_seen = forwards.frames_seen
        for (forward, forward_seen), (backward, backward_seen) in pairs:
            if forward is None or backward is None:
                yield backward if forward is None else forward
            else:
                fraction = backward_seen / (backward_seen + forward_seen)
                # As planes, since a folded x8 image has more channels than OpenCV takes.
                early, late = (each.reshape(len(each), -1) for each in (forward, backward))
                yield cv2.addWeighted(early, 1 - fraction, late, fraction, 0).reshape(forward.shape)

    def _backward_inputs(self, held: list[Encoded], size: Size) -> Iterator[tuple[Tensors, bool]]:
        """Each frame keeps its own exposure and smear, since an event comes after its cause."""
        recipe = self._card.recipe
        estimator = FlowEstimator(recipe.padded(size), fine=recipe.flow == "fine")
        later: Tensors | None = None
        for step in reversed(held):
            own = step.tensors
            flow = estimator.update(cv2.convertScaleAbs(own["frame"][0], alpha=255))
            turned = {
                "flow": np.zeros_like(own["flow"]) if flow is None else flow,
                "voxels": reversed_voxels(own, later),
            }
            yield own | turned, flow is None
            later = own


class _Pass:
    """Runs one direction through a chunk. Its latest step goes on while the caller works."""

    def __init__(self, runner: Runner, frames_seen: int) -> None:
        self.frames_seen = frames_seen
        self._runner = runner
        self._is_running = False
        self._results: list[tuple[Array | None, int]] = []

    def start(self, size: Size, tensors: Tensors, restart: bool) -> None:
        self.finish()
        if restart:
            self.frames_seen = 0
        self._runner.start(size, tensors, restart)
        self._is_running = True

    def finish(self) -> list[tuple[Array | None, int]]:
        """Return all results so far, each with the number of frames that it has seen."""
        if self._is_running:
            self._is_running = False
            result = self._runner.finish()
            self.frames_seen = 0 if result is None else min(self.frames_seen + 1, SETTLED_FRAMES)
            self._results.append((None if result is None else result.copy(), self.frames_seen))
        return self._results
