"""What the window asks of the worker thread. All of it is frozen."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from evlive.cameras.settings import CameraSettings
from evlive.config import DEFAULT_CONFIG, DEFAULT_MODEL, LOOK_AHEAD, Config
from evlive.engine.methods.function import names_function
from evlive.models.architectures import NETWORKS
from evlive.models.card import Model
from evlive.models.catalogue import BASELINES, DEFAULT_SCALE, has_weights, largest_size
from evlive.viewer.views import METHODS, View


@dataclass(frozen=True)
class Origin:
    """A recording, or else the camera that the configuration names."""

    path: Path | None = None
    settings: CameraSettings | None = None
    attempt: int = 0  # tells a second opening of the same thing from the first


@dataclass(frozen=True)
class RenderRequest:
    """A new generation ends the work on the former one, whose late pictures are thrown away."""

    origin: Origin | None = None
    views: tuple[View, View] = View("raw"), View("result", DEFAULT_MODEL)
    config: Config = DEFAULT_CONFIG  # its model stands in where no side shows one
    every_method: bool = False  # while paused, also those that no side shows
    playing: bool = True
    position: Fraction = Fraction()  # in a recording's frames: where to pause, or to play from
    speed: float = 1.0
    loop: bool = True
    between: bool = True  # whether steps and slow playback go through frames in between
    generation: int = 0

    def showing(self, side: int, view: View) -> "RenderRequest":
        left, right = self.views
        config = replace(self.config, model=view.model) if view.model else self.config
        return replace(self, views=(left, view) if side else (view, right), config=config)

    @property
    def model(self) -> str:
        return str(self.config.model)

    @property
    def side_models(self) -> list[str]:
        """The models that the two sides need."""
        shown = [view.model for view in self.views if view.model]
        needed = any(view.needs_model for view in self.views)
        return list(dict.fromkeys(shown or [self.model] * needed))

    @property
    def models(self) -> list[str]:
        """The models that have to run. Differences are those of the first."""
        others = [self.model, *METHODS] if self.every_method and not self.playing else []
        return list(dict.fromkeys(self.side_models + others))

    @property
    def processing(self) -> object:
        """All that shapes the results."""
        return self.models, self.config.without("model"), self.looks_ahead

    @property
    def looks_ahead(self) -> bool:
        """Such methods give their frames late, which playing in real time cannot use."""
        is_recording = bool(self.origin and self.origin.path)
        has_time = is_recording and (self.plays_between or not self.playing)
        return has_time and self.config.look_ahead is not None

    def config_of(self, model: str) -> Config:
        """A model's folder brings its own size, and its own scale unless it has the one wanted."""
        config = replace(self.config, model=model)
        config = config if self.looks_ahead else config.without(*LOOK_AHEAD)
        if model in BASELINES or names_function(model):
            return config
        if model not in NETWORKS:
            has_scale = Model.open(Path(model)).nearest_to(config.scale).card.scale == config.scale
            return config.without("size") if has_scale else config.without("size", "scale")
        if model in self.side_models:
            return config
        # Weights that a further model lacks must not spoil the others.
        if not largest_size(model, config.scale):
            config = config.without("scale")
        if config.size and not has_weights(model, config.size, config.scale or DEFAULT_SCALE):
            return config.without("size")
        return config

    @property
    def interpolates(self) -> bool:
        return self.between and bool(self.side_models)

    @property
    def plays_between(self) -> bool:
        return self.playing and self.speed < 1 and self.interpolates
