"""Runs the models that a request needs, all on the same windows."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from evlive.calibration_files.use import NO_CALIBRATION, load_calibration
from evlive.config import Config, Section, option_names
from evlive.engine.interpolation.interval import Interval
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.methods.function import names_function
from evlive.engine.methods.loading import load_compared
from evlive.engine.methods.pace import CameraPace
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Window
from evlive.errors import Report
from evlive.models.architectures import NETWORKS
from evlive.models.card import Model
from evlive.models.catalogue import BASELINES, BICUBIC, DEFAULT_SCALE, has_weights
from evlive.packets import NO_EVENTS, Array, Size, events_between
from evlive.source import SourceInfo
from evlive.viewer.display_frame import DisplayFrame, Running
from evlive.viewer.pictures import LONGEST_SPAN_US
from evlive.viewer.request import RenderRequest

KEPT_METHODS = 6  # so that switching back is instant


def config_for(model: str, request: RenderRequest) -> Config:
    """A model's folder brings its own size, and the scale nearest to the one that is wanted."""
    config = request.config.for_model(model)
    if model in BASELINES or names_function(model):
        return config
    if model not in NETWORKS:
        scale = Model.open(Path(model)).nearest_to(config.scale).card.scale
        return replace(config, scale=scale if scale == config.scale else None, size=None)
    is_extra = model not in request.side_models  # a size that it lacks must not spoil the others
    if is_extra and config.size and not has_weights(model, config.size, DEFAULT_SCALE):
        return replace(config, size=None)
    return config


@dataclass(frozen=True)
class Rendered:
    """One frame, as every running model upscaled it."""

    upscaled: dict[str, UpscaledFrame]
    displayed: DisplayFrame
    is_first: bool  # nothing earlier belongs to its segment of time

    @property
    def number(self) -> int:
        return self.displayed.frame.number


class Pair:
    """Two frames that follow each other, and the instants between them."""

    def __init__(self, before: Rendered, after: Rendered) -> None:
        self.before = before
        self.after = after
        self._intervals = {
            model: Interval(before.upscaled[model], upscaled)
            for model, upscaled in after.upscaled.items()
        }
        self.is_drawable = all(each.drawable for each in self._intervals.values())
        self.message = max((each.message() for each in self._intervals.values()), default="")

    def at(self, fraction: Fraction) -> DisplayFrame:
        """Where nothing can be drawn, the nearer frame stands in."""
        before, after = self.before.displayed, self.after.displayed
        nearer = after if 2 * fraction > 1 else before
        if not (fraction and self.is_drawable):
            return nearer
        time_us = before.time_us + round(fraction * (after.time_us - before.time_us))
        return replace(
            after,
            frame=nearer.frame,
            position=before.position + fraction * (after.position - before.position),
            time_us=time_us,
            results={model: each.image_at(time_us) for model, each in self._intervals.items()},
        )


class Renderer:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._loaded: OrderedDict[tuple[Config, CameraPace | None], Method] = OrderedDict()
        self._running: dict[str, Method] = {}
        self._calibrated_for: object = None
        self._with_events = True
        self._previous: DisplayFrame | None = None
        self.calibration = NO_CALIBRATION
        self.event_count = 0
        self.scale = DEFAULT_SCALE

    def prepare(
        self,
        request: RenderRequest,
        source: SourceInfo,
        frame_size: Size,
        pace: CameraPace | None = None,
    ) -> None:
        """Load and compile what the request needs. A camera's `pace` may choose a smaller size."""
        wanted = (
            [getattr(request.config, name) for name in option_names(Section.CALIBRATION)],
            source,
        )
        if self._calibrated_for != wanted:
            self.calibration = load_calibration(request.config, source, self._report)
            self._calibrated_for = wanted
        self._running = {
            model: self._load(config_for(model, request), pace) for model in request.models
        }
        methods = list(self._running.values())
        for method in methods:
            method.prepare(frame_size)
        self.event_count = max((each.event_count(source.size) for each in methods), default=0)
        self.scale = methods[0].scale if methods else request.config.scale or DEFAULT_SCALE
        self._with_events = request.config.use_events
        self.set_sharpen(request.config.sharpen)

    def set_sharpen(self, sharpen: float | None) -> None:
        for method in self._running.values():
            method.sharpen = sharpen

    def reset(self) -> None:
        """Forget earlier frames."""
        self._previous = None
        for method in self._running.values():
            method.reset(self.calibration.hot_pixels)

    def render(self, window: Window, timing: Timing) -> Rendered:
        seen = window if self._with_events else replace(window, events=NO_EVENTS)
        # The viewer cannot wait for a method that looks ahead.
        upscaled = {
            model: (method.push(seen) or method.flush())[0]
            for model, method in self._running.items()
        }
        frame = window.frame
        displayed = DisplayFrame(
            frame,
            Fraction(frame.number),
            frame.middle_us,
            self.scale,
            events=self._recent_events(window),
            events_end_us=frame.end_us,
            period_us=max(frame.middle_us - window.start_us, frame.exposure_us),
            calibration=self.calibration,
            timing=timing,
            running=self._describe(),
        )
        self._previous = displayed
        results = {model: each.image for model, each in upscaled.items()}
        return Rendered(upscaled, replace(displayed, results=results), window.first)

    def _recent_events(self, window: Window) -> tuple[Array, ...]:
        """Windows overlap, so each adds only what is new."""
        previous = self._previous
        if window.first or previous is None:
            return (window.events,)
        oldest_us = window.start_us - LONGEST_SPAN_US
        kept = [each for each in previous.events if len(each) and each[-1][0] >= oldest_us]
        return *kept, events_between(window.events, previous.events_end_us, window.frame.end_us)

    def _describe(self) -> Running:
        methods = list(self._running.values())
        sharpens = [each.sharpen for each in methods if "sharpen" in each.supports]
        return Running(
            " and ".join(each.name for each in methods) or f"{BICUBIC} x{self.scale}",
            " and ".join(dict.fromkeys(each.backend for each in methods)) or "cpu",
            methods[0].why_this_backend if methods else "",
            sharpens[0] if sharpens else None,
            sum(each.faults for each in self._loaded.values()),
        )

    def _load(self, config: Config, pace: CameraPace | None) -> Method:
        needs = option_names(Section.MODEL, without=("sharpen", "use_events"))
        key = Config(**{name: getattr(config, name) for name in needs}), pace
        if key not in self._loaded:
            self._loaded[key] = load_compared(key[0], self._report, pace)
        self._loaded.move_to_end(key)
        while len(self._loaded) > KEPT_METHODS:
            self._loaded.popitem(last=False)
        return self._loaded[key]
