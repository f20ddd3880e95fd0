"""What the window asks of the inference thread, and what it gets back. All of it is frozen."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from evlive.calibration_files.use import CalibrationRequest
from evlive.cameras.settings import CameraSettings
from evlive.engine.painters.loading import ModelRequest
from evlive.models.catalogue import BICUBIC
from evlive.packets import Array, Frame
from evlive.viewer.views import View


@dataclass(frozen=True)
class Origin:
    """A file, with the camera to take from it, or else a camera.

    Neither means whatever is there.
    """

    path: Path | None = None
    camera: str | None = None
    settings: CameraSettings | None = None
    attempt: int = 0  # tells a second opening of the same thing from the first


@dataclass(frozen=True)
class Wish:
    """Each change starts a new generation: state is reset, and late results are thrown away."""

    origin: Origin | None = None
    views: tuple[View, View] = View("raw"), View("result", ModelRequest.model)
    # Its model stands in where no pane shows one.
    request: ModelRequest = field(default_factory=ModelRequest)
    calibration: CalibrationRequest = field(default_factory=CalibrationRequest)
    with_events: bool = True
    playing: bool = True
    frame: int = 0  # of a recording: where to pause, or to play from
    speed: float = 1.0
    loop: bool = True
    generation: int = 0

    @classmethod
    def first(
        cls, origin: Origin, request: ModelRequest, calibration: CalibrationRequest
    ) -> "Wish":
        right = View("bicubic") if request.model == BICUBIC else View("result", request.model)
        request = (
            replace(request, model=ModelRequest.model) if request.model == BICUBIC else request
        )
        return cls(origin, (View("raw"), right), request, calibration)

    @property
    def models(self) -> list[str]:
        """Return the networks that have to run."""
        shown = [view.model for view in self.views if view.kind == "result"]
        needed = any(view.needs_network for view in self.views)
        return list(dict.fromkeys(shown or [self.request.model] * needed))


@dataclass(frozen=True)
class Shown:
    """Both panes' pictures of one instant."""

    generation: int
    frame: Frame
    views: tuple[View, View]
    pictures: tuple[Array, Array]
    models: str  # what really ran
    backend: str
    why_this_backend: str
    faults: int
    arrived_at: float | None  # when the frame came in, if it came in real time

    def describe_point(self, x: float, y: float) -> str:
        """Give a place, in sensor pixels from the corner, with both panes' values there."""
        width, height = self.frame.size
        if not (0 <= x < width and 0 <= y < height):
            return ""
        values = (
            each[int(y * len(each) / height), int(x * len(each) / height)] for each in self.pictures
        )
        left, right = (" ".join(map(str, value.ravel()[::-1])) for value in values)
        return f"x {int(x)}, y {int(y)}: {left} | {right}"
