"""Windows in, super-resolved images out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from evlive import images
from evlive.backends.base import Backend
from evlive.backends.choice import AUTO, Choice, choose_backend, describe_passed_over
from evlive.backends.two_way import with_futures
from evlive.engine.tensors.encoder import Encoded, Encoder
from evlive.engine.windows import Window
from evlive.errors import Report, quiet
from evlive.models.catalogue import BICUBIC, DEFAULT_MODEL, checked_scale, find_model
from evlive.packets import Array, Size

# A two-direction network gives this many frames at a time, having looked this many further ahead.
CHUNK_FRAMES, LOOK_AHEAD_FRAMES = 16, 12

Pixels = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class ModelRequest:
    """The options of the same names."""

    model: str = DEFAULT_MODEL
    scale: int | None = None
    size: str | None = None
    backend: str = AUTO


class Upscaler:
    """Bicubic interpolation, and what every upscaler offers."""

    def __init__(self, scale: int) -> None:
        self.scale, self.faults = scale, 0
        self.name = self.identity = f"{BICUBIC} x{scale}"
        self.backend = "cpu"
        self.why_this_backend = ""

    def event_count(self, size: Size) -> int:
        """Return how many events a window should hold at least."""
        return 0

    def prepare(self, size: Size, hot_pixels: Pixels = ()) -> None:
        """Do now the slow work that the first frame would cause."""

    def process(self, window: Window) -> Array:
        """Return a new image, without looking at later windows."""
        return images.enlarged(window.frame.image, self.scale)

    def process_all(self, windows: Iterable[Window]) -> Iterator[tuple[Window, Array]]:
        return ((window, self.process(window)) for window in windows)


class NetworkUpscaler(Upscaler):
    def __init__(self, choice: Choice, report: Report = quiet) -> None:
        super().__init__(choice.model.card.scale)
        self.name, self.identity = choice.model.name, choice.model.identity
        self.backend = choice.kind.name
        self.why_this_backend = describe_passed_over(choice.passed_over)
        self._choice, self._card, self._report = choice, choice.model.card, report
        self._size: Size | None = None
        self._hot_pixels: Pixels = ()
        self._encoder: Encoder | None = None
        self._backward: Backend | None = None

    def event_count(self, size: Size) -> int:
        return self._card.recipe.event_count(size)

    def prepare(self, size: Size, hot_pixels: Pixels = ()) -> None:
        if size != self._size:
            self._forward = self._choice.start(size, self._report)
            if self._card.backward_state is not None:
                self._backward = self._choice.start(size, self._report, backward=True)
        self._size, self._hot_pixels, self._encoder = size, hot_pixels, None

    def process(self, window: Window) -> Array:
        (encoded,) = self._looking_ahead([self._encode(window)])
        return self._draw(window, encoded)

    def process_all(self, windows: Iterable[Window]) -> Iterator[tuple[Window, Array]]:
        if self._card.backward_state is None:
            yield from super().process_all(windows)
            return
        held: list[tuple[Window, Encoded]] = []
        for window in windows:
            if window.first:  # before the encoder and the back ends turn to another size
                yield from self._draw_chunk(held, len(held))
            held.append((window, self._encode(window)))
            if len(held) == CHUNK_FRAMES + LOOK_AHEAD_FRAMES:
                yield from self._draw_chunk(held, CHUNK_FRAMES)
        yield from self._draw_chunk(held, len(held))

    def _draw_chunk(
        self, held: list[tuple[Window, Encoded]], count: int
    ) -> Iterator[tuple[Window, Array]]:
        steps = self._looking_ahead([encoded for _, encoded in held]) if held else []
        for (window, _), encoded in islice(zip(held, steps, strict=True), count):
            yield window, self._draw(window, encoded)
        del held[:count]

    def _encode(self, window: Window) -> Encoded:
        frame = window.frame
        if frame.size != self._size:
            self.prepare(frame.size, self._hot_pixels)
        if self._encoder is None or window.first:
            (left, top), (width, height) = frame.position, frame.size
            hot = [(x - left, y - top) for x, y in self._hot_pixels]
            self._encoder = Encoder(
                self._card.recipe,
                frame.size,
                [(x, y) for x, y in hot if 0 <= x < width and 0 <= y < height],
            )
        return self._encoder.encode(window)

    def _looking_ahead(self, steps: list[Encoded]) -> list[Encoded]:
        if self._backward is None:
            return steps
        seen = with_futures(self._backward, [step.tensors for step in steps])
        return [Encoded(tensors, step.restart) for tensors, step in zip(seen, steps, strict=True)]

    def _draw(self, window: Window, encoded: Encoded) -> Array:
        frame = encoded.tensors["frame"]
        if encoded.restart:
            self._forward.reset(frame)
        result = self._forward.step(encoded.tensors)
        if images.looks_broken(result, frame):
            self.faults += 1
            self._forward.reset(frame)
            self._report(
                f"{self.name} gave a broken frame ({self.faults} so far); bicubic stands in for it"
            )
            return super().process(window)
        return images.like_frame(
            images.unfolded(result, self._card.unfold), window.frame.image, self.scale
        )


def load_upscaler(request: ModelRequest, report: Report = quiet) -> Upscaler:
    if request.model == BICUBIC:
        return Upscaler(checked_scale(request.scale))
    choice = choose_backend(
        request.backend,
        lambda on_gpu: find_model(request.model, request.scale, request.size, on_gpu),
        report,
    )
    return NetworkUpscaler(choice, report)
