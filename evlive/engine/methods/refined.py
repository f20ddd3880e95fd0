"""`--best`: another method's results, each corrected to agree with the frames around it."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import astuple, replace

import numpy as np

from evlive.backends.cpu import core_count
from evlive.engine.cleaning.events import Pixels
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.refinement.observation import PointSpread
from evlive.engine.refinement.optics import TRIAL_APERTURE
from evlive.engine.refinement.sequence import REACH, LinkedResult, Neighbourhood
from evlive.engine.windows import Window
from evlive.packets import Array, Size

MEASURED_EVERY, REMEMBERED = 16, 5  # frames, and measurements of the point spread
MAX_THREADS = 8  # each holds about 150 MB at 346x260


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
        self._linked: deque[LinkedResult] = deque(maxlen=3 * REACH + 2)  # all of one scene
        self._unrefined: deque[UpscaledFrame] = deque()  # the newest of those
        self._running: deque[tuple[UpscaledFrame, Future[Array] | None]] = deque()
        self._spreads: deque[PointSpread] = deque(maxlen=REMEMBERED)
        self._until_measured = 0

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
        if upscaled.restart or not (self._linked and linked.follow(self._linked[-1])):
            yield from self._refine_all_but(0)
            self._linked.clear()
        self._linked.append(linked)
        self._unrefined.append(upscaled)
        # Twice the reach, so that even the first measurement has frames on both sides.
        yield from self._refine_all_but(2 * REACH)

    def _refine_all_but(self, count: int) -> Iterator[UpscaledFrame]:
        while len(self._unrefined) > count:
            index = len(self._linked) - len(self._unrefined)
            upscaled, refining = self._unrefined.popleft(), None
            if len(self._linked) > 1 and upscaled.window.frame.number in self.wanted:
                spread = self._spread()
                refining = self._pool.submit(Neighbourhood(self._linked, index).refined, spread)
            self._running.append((upscaled, refining))
            yield from self._finish_all_but(self._threads)

    def _finish_all_but(self, count: int) -> Iterator[UpscaledFrame]:
        while len(self._running) > count:
            upscaled, refining = self._running.popleft()
            yield replace(upscaled, image=refining.result()) if refining else upscaled

    def _spread(self) -> PointSpread:
        """The camera is the same across a cut, so its measurements are kept."""
        if not self._until_measured:
            self._until_measured = MEASURED_EVERY
            middle = max(len(self._linked) - 1 - REACH, len(self._linked) // 2)
            if spread := Neighbourhood(self._linked, middle).measured_spread(self.sharpen > 0):
                self._spreads.append(spread)
        self._until_measured -= 1
        if not self._spreads:
            return PointSpread(TRIAL_APERTURE)
        return PointSpread(*np.median(list(map(astuple, self._spreads)), axis=0).tolist())
