"""A network that needs only the past, on the chosen back end."""

from functools import lru_cache, partial

from evlive import images
from evlive.backends.choice import Choice, describe_passed_over
from evlive.engine.painters.base import Painted, Painter
from evlive.engine.tensors.encoder import Encoded, Encoder, Pixels
from evlive.engine.windows import Window
from evlive.errors import Report, quiet
from evlive.packets import Size

KEPT_SIZES = 2  # a camera's whole frames, and a crop of them


class NetworkPainter(Painter):
    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        self._card = choice.model.card
        super().__init__(self._card.architecture, self._card.scale)
        self.name = choice.model.name
        self.identity = choice.model.identity
        self.backend = choice.kind.name
        self.why_this_backend = describe_passed_over(choice.passed_over)
        self._report = report
        self._forward = lru_cache(KEPT_SIZES)(partial(choice.start, report=report))
        self._encoder = Encoder(self._card.recipe)

    def event_count(self, sensor: Size) -> int:
        return self._card.recipe.event_count(sensor)

    def prepare(self, frame_size: Size) -> None:
        self._forward(frame_size)

    def reset(self, hot_pixels: Pixels = ()) -> None:
        self._encoder = Encoder(self._card.recipe, hot_pixels)

    def push(self, window: Window) -> list[Painted]:
        return [self._paint(self._encoder.encode(window))]

    def _paint(self, step: Encoded) -> Painted:
        frame, frame_tensor = step.window.frame, step.tensors["frame"]
        backend = self._forward(frame.size)
        if step.restart:
            backend.reset(frame_tensor)
        result = backend.step(step.tensors)
        if images.looks_broken(result, frame_tensor):
            self.faults += 1
            backend.reset(frame_tensor)
            self._report(
                f"{self.name} gave a broken frame ({self.faults} so far); bicubic stands in for it"
            )
            return Painted(step.window, images.enlarged(frame.image, self.scale), step.restart)
        unfolded = images.unfolded(result, self._card.unfold)
        image = images.like_frame(unfolded, frame.image, self.scale)
        return Painted(step.window, image, step.restart)
