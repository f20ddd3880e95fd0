"""A network on a GPU, which would mostly wait if one thread made all its inputs."""

from concurrent.futures import Future, ThreadPoolExecutor, wait

from evlive.backends.choice import Choice
from evlive.engine.cleaning.events import Pixels
from evlive.engine.methods.base import UpscaledFrame
from evlive.engine.methods.network import NetworkMethod
from evlive.engine.tensors.encoder import Encoded
from evlive.engine.windows import Window
from evlive.errors import Report, quiet


class ThreadedMethod(NetworkMethod):
    """Once it may overlap, it encodes each window on a thread of its own.

    The device meanwhile runs the window before, and the caller gets the one before that.
    """

    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        super().__init__(choice, report)
        # The thread starts with its first work, and ends with the method.
        self._events_thread = ThreadPoolExecutor(1, "evlive-events")
        self._encoding: Future[Encoded] | None = None

    def reset(self, hot_pixels: Pixels = ()) -> None:
        if self._encoding:
            wait([self._encoding])
        self._encoding = None
        super().reset(hot_pixels)

    def push(self, window: Window) -> list[UpscaledFrame]:
        if not self._overlapping:
            return super().push(window)
        earlier = self._encoding
        self._encoding = self._events_thread.submit(self._encode, window)
        return self._advance(earlier.result()) if earlier else []

    def flush(self) -> list[UpscaledFrame]:
        last, self._encoding = self._encoding, None
        return (self._advance(last.result()) if last else []) + super().flush()
