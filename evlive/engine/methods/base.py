"""What every method offers."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from evlive.engine.cleaning.events import Pixels
from evlive.engine.deblur import ExposurePaths
from evlive.engine.windows import Window
from evlive.packets import Array, Result, Size

ALL_FRAMES = range(sys.maxsize)


@dataclass(frozen=True)
class UpscaledFrame:
    window: Window
    image: Array  # a new array, with the frame's colours
    restart: bool  # time broke before it, or the method saw a scene cut
    paths: ExposurePaths | None = None  # where the method deblurred the frame

    @property
    def result(self) -> Result:
        frame = self.window.published or self.window.frame
        return Result(self.image, frame.middle_us, frame.exposure_us, frame)


class Method(ABC):
    """It serves one stream at a time, and may hold windows back to look ahead."""

    def __init__(self, name: str, scale: int) -> None:
        self.scale = scale
        self.name = self.identity = f"{name} x{scale}"
        self.checksum: str | None = None  # the SHA-256 of its weights or its source file
        self.backend = "cpu"
        self.why_this_backend = ""
        self.faults = 0
        self.supports: set[str] = set()  # of the options that only some methods have
        self.frames_after = 0  # how many it should be given beyond the last that is wanted
        self.wanted = ALL_FRAMES  # by number; the others' images are thrown away
        self._default_sharpen = 0.0
        self._chosen_sharpen: float | None = None

    @property
    def sharpen(self) -> float:
        """The value in use. It may be set between frames, and None restores the default."""
        if "sharpen" in self.supports and self._chosen_sharpen is not None:
            return self._chosen_sharpen
        return self._default_sharpen

    @sharpen.setter
    def sharpen(self, value: float | None) -> None:
        self._chosen_sharpen = value

    def event_count(self, sensor: Size) -> int:
        """Return how many events a window should hold at least."""
        return 0

    def prepare(self, frame_size: Size) -> None:  # noqa: B027
        """Do now the slow work that the first frame of this size would cause."""

    def reset(self, hot_pixels: Pixels = ()) -> None:  # noqa: B027
        """Forget the past, and what is held back. The hot pixels are the coming stream's."""

    def overlap(self, is_recording: bool = False) -> None:  # noqa: B027
        """From a stream's start to the next reset, pictures may come two windows late.

        Those of a recording may come later still.
        """

    @abstractmethod
    def push(self, window: Window) -> list[UpscaledFrame]: ...

    def flush(self) -> Iterable[UpscaledFrame]:
        """Upscale what is held back. Once all of it is taken, the stream may go on."""
        return []
