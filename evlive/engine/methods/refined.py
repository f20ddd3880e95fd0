"""`--best`: another method's results, each corrected to agree with the frames around it."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import astuple, dataclass, field, replace

import numpy as np

from evlive.backends.cpu import core_count
from evlive.engine.cleaning.events import Pixels
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.refinement.observation import PointSpread
from evlive.engine.refinement.optics import TRIAL_APERTURE
from evlive.engine.refinement.sequence import REACH, WARPED, Estimate, LinkedResult, Neighbourhood
from evlive.engine.windows import Window
from evlive.packets import Size

# Only keyframes are solved for. The others take the mean of those around them, which is as good.
KEYFRAME_EVERY = 3
MEASURED_EVERY, REMEMBERED = 10, 5  # keyframes, and measurements of the point spread
QUEUED = 8  # more frames than run at once, so that no core idles while the network does a chunk
MAX_THREADS = 8  # each holds about 150 MB at 346x260


@dataclass
class _Held:
    upscaled: UpscaledFrame
    linked: LinkedResult
    # The refinements that reach it, each with its offset from that keyframe.
    keyframes: list[tuple[Future[dict[int, Estimate]], int]] = field(default_factory=list)

    def finished(self) -> UpscaledFrame:
        found = [refining.result().get(offset) for refining, offset in self.keyframes]
        self.keyframes.clear()
        if estimates := [each for each in found if each]:
            return replace(self.upscaled, image=self.linked.merged(estimates))
        return self.upscaled


class RefinedMethod(Method):
    """It does one frame's work for each window, so that results come at an even pace."""

    def __init__(self, network: Method) -> None:
        super().__init__(network.name, network.scale)
        self._network = network
        self.name, self.identity = f"{network.name} best", f"{network.identity} best"
        self.checksum = network.checksum
        self.backend, self.why_this_backend = network.backend, network.why_this_backend
        self.supports = network.supports
        self.frames_after = REACH
        self._threads = min(core_count(), MAX_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "evlive-refine")  # it ends with the method
        self._forget()

    def _forget(self) -> None:
        self._waiting: deque[UpscaledFrame] = deque()  # from the network, and not yet linked
        self._scene: deque[_Held] = deque(maxlen=3 * REACH + 2)
        self._unrefined = 0  # the newest of those
        self._running: deque[_Held] = deque()
        self._spreads: deque[PointSpread] = deque(maxlen=REMEMBERED)
        self._until_measured = self._until_keyframe = 0

    def event_count(self, sensor: Size) -> int:
        return self._network.event_count(sensor)

    def prepare(self, frame_size: Size) -> None:
        self._network.prepare(frame_size)

    def reset(self, hot_pixels: Pixels = ()) -> None:
        self._network.reset(hot_pixels)
        self._forget()

    def push(self, window: Window) -> list[UpscaledFrame]:
        self._network.sharpen = self._chosen_sharpen
        self._take(self._network.push(window))
        return list(self._link_next()) if self._waiting else []

    def flush(self) -> Iterator[UpscaledFrame]:
        self._take(self._network.flush())
        while self._waiting:
            yield from self._link_next()
        yield from self._refine_all_but(0)
        yield from self._finish_all_but(0)

    def _take(self, results: Iterable[UpscaledFrame]) -> None:
        self._waiting += results
        self._default_sharpen, self.faults = self._network.sharpen, self._network.faults

    def _link_next(self) -> Iterator[UpscaledFrame]:
        upscaled = self._waiting.popleft()
        window = upscaled.window
        linked = LinkedResult(window.frame, upscaled.image, window.published, upscaled.paths)
        if upscaled.restart or not (self._scene and linked.follow(self._scene[-1].linked)):
            yield from self._refine_all_but(0)
            self._scene.clear()
            self._until_keyframe = 0
        self._scene.append(_Held(upscaled, linked))
        self._unrefined += 1
        # Twice the reach, so that even the first measurement has frames on both sides.
        yield from self._refine_all_but(2 * REACH)

    def _refine_all_but(self, count: int) -> Iterator[UpscaledFrame]:
        while self._unrefined > count:
            index = len(self._scene) - self._unrefined
            self._unrefined -= 1
            if not (self._until_keyframe and self._unrefined):  # the last has none after it
                self._until_keyframe = KEYFRAME_EVERY
                self._refine(index)
            self._until_keyframe -= 1
            self._running.append(self._scene[index])
            yield from self._finish_all_but(KEYFRAME_EVERY * self._threads + QUEUED)

    def _refine(self, index: int) -> None:
        near = {
            at - index: each
            for at, each in enumerate(self._scene)
            if abs(at - index) <= WARPED and each.linked.frame.number in self.wanted
        }
        if near and len(self._scene) > 1:
            spread = self._spread()
            refining = self._pool.submit(self._around(index).estimates, spread)
            for offset, each in near.items():
                each.keyframes.append((refining, offset))

    def _finish_all_but(self, count: int) -> Iterator[UpscaledFrame]:
        while len(self._running) > count:
            yield self._running.popleft().finished()

    def _around(self, index: int) -> Neighbourhood:
        return Neighbourhood([each.linked for each in self._scene], index)

    def _spread(self) -> PointSpread:
        """The camera is the same across a cut, so its measurements are kept."""
        if not self._until_measured:
            self._until_measured = MEASURED_EVERY
            middle = max(len(self._scene) - 1 - REACH, len(self._scene) // 2)
            if spread := self._around(middle).measured_spread(self.sharpen > 0):
                self._spreads.append(spread)
        self._until_measured -= 1
        if not self._spreads:
            return PointSpread(TRIAL_APERTURE)
        return PointSpread(*np.median(list(map(astuple, self._spreads)), axis=0).tolist())
