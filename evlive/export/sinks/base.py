"""What every sink offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

from evlive.calibration_files.lens import Lens
from evlive.errors import EvliveError
from evlive.packets import Array, Frame, Result

# The intrinsics of the picture that is made from a frame, where they are known.
LensOf = Callable[[Frame], Lens | None]


class Sink(ABC):
    """A context manager. Leaving it without a failure completes the output."""

    def __init__(self) -> None:
        self._held = ExitStack()  # files and threads

    @abstractmethod
    def write(self, result: Result) -> None: ...

    @abstractmethod
    def _finish(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._finish()
                self._held.close()
        finally:
            with suppress(Exception):  # the first failure is the one to report
                self._held.close()


def check_same_shape(image: Array, shape: tuple[int, ...], kind: str) -> None:
    if image.shape != shape:
        raise EvliveError(
            f"the frames change their size or colours, which {kind} cannot; export PNGs"
        )
