"""A network that needs only the past, on the chosen back end."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial

import numpy as np

from evlive import images
from evlive.backends.base import ALL_THREADS
from evlive.backends.choice import Choice, describe_passed_over
from evlive.engine.cleaning.events import Pixels
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.methods.runner import Runner
from evlive.engine.tensors.encoder import Encoded, Encoder
from evlive.engine.tensors.from_events import EventGrids
from evlive.engine.windows import Window
from evlive.errors import Report, quiet
from evlive.models.card import WEIGHTS
from evlive.packets import Array, Size


class NetworkMethod(Method):
    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        self._card = choice.model.card
        super().__init__(self._card.architecture, self._card.scale)
        self.name = choice.model.name
        self.identity = choice.model.identity
        self.checksum = self._card.sha256[WEIGHTS]
        self.backend = choice.kind.name
        self.why_this_backend = describe_passed_over(choice.passed_over)
        self.supports.add("best")
        if self._card.recipe.sharpen:
            self.supports.add("sharpen")
        if self._card.state:
            self.supports.add("two_way")
        self._report = report
        self._fold = 1 if choice.kind.unfolds else self._card.unfold
        self._forward = Runner(partial(choice.start, report=report))
        self._runners = deque(
            self._forward
            if threads == ALL_THREADS
            else Runner(partial(choice.start, report=report, threads=threads))
            for threads in choice.kind.thread_split(choice.model)
        )
        self._encoder = Encoder(self._card.recipe)
        # A GPU leaves the host a core for the frames. The thread ends with the method.
        has_spare_core = self.backend != "cpu"
        self._helper = ThreadPoolExecutor(1, "evlive-frames") if has_spare_core else None
        self._overlapping = False
        self._running: deque[tuple[Encoded, Runner]] = deque()

    def event_count(self, sensor: Size) -> int:
        return self._card.recipe.event_count(sensor)

    def prepare(self, frame_size: Size) -> None:
        self._forward.backend_for(frame_size)

    def reset(self, hot_pixels: Pixels = ()) -> None:
        for runner in self._forward, *self._runners:
            runner.abandon()
        self._encoder = Encoder(self._card.recipe, hot_pixels)
        self._overlapping = False
        self._running.clear()

    def overlap(self, is_recording: bool = False) -> None:
        self._overlapping = True

    def push(self, window: Window) -> list[UpscaledFrame]:
        return self._advance(self._encode(window))

    def _advance(self, step: Encoded) -> list[UpscaledFrame]:
        if not self._overlapping:
            result = self._forward.run(step.window.frame.size, step.tensors, step.restart)
            return [self._upscaled(step, result)]
        finished = [self._finish_oldest()] if len(self._running) == len(self._runners) else []
        self._runners.rotate()
        self._runners[0].start(step.window.frame.size, step.tensors, step.restart)
        self._running.append((step, self._runners[0]))
        return [self._upscaled(*each) for each in finished]

    def flush(self) -> list[UpscaledFrame]:
        return [self._upscaled(*self._finish_oldest()) for _ in range(len(self._running))]

    def _finish_oldest(self) -> tuple[Encoded, Array | None]:
        step, runner = self._running.popleft()
        return step, runner.finish()

    def _encode(self, window: Window, grids: EventGrids | None = None) -> Encoded:
        step = self._encoder.encode(window, self._helper, grids)
        if "sharpen" not in self.supports:
            return step
        self._default_sharpen = step.tensors["sharpen"].item()
        sharpen = np.full((1, 1, 1), self.sharpen, np.float32)
        return replace(step, tensors=step.tensors | {"sharpen": sharpen})

    def _upscaled(self, step: Encoded, result: Array | None) -> UpscaledFrame:
        frame = step.window.frame
        if result is None:
            self.faults += 1
            self._report(
                f"{self.name} gave a broken frame ({self.faults} so far); bicubic stands in for it"
            )
            return UpscaledFrame(
                step.window, images.enlarged(frame.image, self.scale), step.restart
            )
        unfolded = images.unfolded(result, self._fold)
        image = images.like_frame(unfolded, frame.image, self.scale)
        return UpscaledFrame(step.window, image, step.restart, step.paths)


class ThreadedMethod(NetworkMethod):
    """Once it may overlap, it encodes each window on a thread of its own.

    The caller meanwhile reads and bins the next window, and the network runs the one before.
    Otherwise a GPU would mostly wait, and so would a second core beside deblurring.
    """

    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        super().__init__(choice, report)
        # The thread starts with its first work, and ends with the method.
        self._events_thread = ThreadPoolExecutor(1, "evlive-events")
        self._encoding: Future[Encoded] | None = None
        self._is_threaded = False

    def overlap(self, is_recording: bool = False) -> None:
        super().overlap()
        self._is_threaded = is_recording or self.backend != "cpu"

    def reset(self, hot_pixels: Pixels = ()) -> None:
        if self._encoding:
            wait([self._encoding])
        self._encoding = None
        self._is_threaded = False
        super().reset(hot_pixels)

    def push(self, window: Window) -> list[UpscaledFrame]:
        if not self._is_threaded:
            return super().push(window)
        earlier, grids = self._encoding, self._encoder.binned(window)
        self._encoding = self._events_thread.submit(self._encode, window, grids)
        return self._advance(earlier.result()) if earlier else []

    def flush(self) -> list[UpscaledFrame]:
        last, self._encoding = self._encoding, None
        return (self._advance(last.result()) if last else []) + super().flush()
