"""What the window asks of the inference thread. All of it is frozen."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path

from evlive.calibration_files.use import CalibrationRequest
from evlive.cameras.settings import CameraSettings
from evlive.engine.methods.loading import ModelRequest
from evlive.engine.timing.timing import Timing
from evlive.viewer.views import METHODS, View


@dataclass(frozen=True)
class Origin:
    """A recording, with the camera to take from it, or else a camera.

    Neither means whatever is there.
    """

    path: Path | None = None
    camera: str | None = None
    settings: CameraSettings | None = None
    bits: int | None = None
    bayer: str | None = None
    attempt: int = 0  # tells a second opening of the same thing from the first


@dataclass(frozen=True)
class Wish:
    """A new generation ends the work on the former one, whose late pictures are thrown away."""

    origin: Origin | None = None
    views: tuple[View, View] = View("raw"), View("result", ModelRequest.model)
    # Its model stands in where no side shows one.
    request: ModelRequest = field(default_factory=ModelRequest)
    calibration: CalibrationRequest = field(default_factory=CalibrationRequest)
    timing: Timing = field(default_factory=Timing)  # as the user states it
    with_events: bool = True
    every_method: bool = False  # while paused, also those that no side shows
    playing: bool = True
    position: Fraction = Fraction()  # in a recording's frames: where to pause, or to play from
    speed: float = 1.0
    loop: bool = True
    between: bool = True  # whether steps and slow playback go through frames in between
    generation: int = 0

    def showing(self, side: int, view: View) -> "Wish":
        left, right = self.views
        request = replace(self.request, model=view.model) if view.model else self.request
        return replace(self, views=(left, view) if side else (view, right), request=request)

    @property
    def side_models(self) -> list[str]:
        """The models that the two sides need."""
        shown = [view.model for view in self.views if view.model]
        needed = any(view.needs_model for view in self.views)
        return list(dict.fromkeys(shown or [self.request.model] * needed))

    @property
    def models(self) -> list[str]:
        """The models that have to run. Differences are those of the first."""
        others = [self.request.model, *METHODS] if self.every_method and not self.playing else []
        return list(dict.fromkeys(self.side_models + others))

    @property
    def processing(self) -> object:
        """All that shapes the results."""
        options = replace(self.request, model="")
        return self.models, options, self.calibration, self.timing, self.with_events

    @property
    def draws_between(self) -> bool:
        return self.between and bool(self.side_models)

    @property
    def plays_between(self) -> bool:
        return self.playing and self.speed < 1 and self.draws_between
