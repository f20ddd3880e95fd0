"""A network that was trained to look at later frames too, as the `paper` sizes are."""

from dataclasses import replace
from functools import lru_cache, partial

from evlive.backends.choice import Choice
from evlive.backends.two_way import with_futures
from evlive.engine.painters.base import Painted
from evlive.engine.painters.network import KEPT_SIZES, NetworkPainter
from evlive.engine.tensors.encoder import Encoded, Pixels
from evlive.engine.windows import Window
from evlive.errors import Report, quiet
from evlive.packets import Size

# It gives this many frames at a time, having looked this many further ahead.
CHUNK_FRAMES, LOOK_AHEAD_FRAMES = 16, 12


class LookAheadPainter(NetworkPainter):
    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        super().__init__(choice, report)
        self._backward = lru_cache(KEPT_SIZES)(partial(choice.start, report=report, backward=True))
        self._held: list[Encoded] = []

    def prepare(self, frame_size: Size) -> None:
        super().prepare(frame_size)
        self._backward(frame_size)

    def reset(self, hot_pixels: Pixels = ()) -> None:
        super().reset(hot_pixels)
        self._held = []

    def push(self, window: Window) -> list[Painted]:
        step = self._encoder.encode(window)
        painted = self.flush() if step.restart else []
        self._held.append(step)
        if len(self._held) == CHUNK_FRAMES + LOOK_AHEAD_FRAMES:
            painted += self._paint_oldest(CHUNK_FRAMES)
        return painted

    def flush(self) -> list[Painted]:
        return self._paint_oldest(len(self._held)) if self._held else []

    def _paint_oldest(self, count: int) -> list[Painted]:
        held = self._held
        self._held = held[count:]
        backward = self._backward(held[0].window.frame.size)
        seen = with_futures(backward, [step.tensors for step in held])
        return [self._paint(replace(held[k], tensors=seen[k])) for k in range(count)]
