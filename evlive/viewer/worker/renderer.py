"""Sets an engine up for a request, and turns its steps into display frames."""

from collections import OrderedDict
from dataclasses import dataclass, replace
from fractions import Fraction

from evlive.config import Config, Section, option_names
from evlive.engine.engine import DEFAULT_OPTIONS, Engine, EngineOptions, Step, StepInterval
from evlive.engine.methods.base import Method
from evlive.engine.methods.loading import load_compared
from evlive.engine.methods.pace import CameraPace
from evlive.engine.windows import Window
from evlive.errors import Report
from evlive.models.catalogue import DEFAULT_SCALE
from evlive.packets import Array, Size, events_between
from evlive.source import SourceInfo
from evlive.viewer.display_frame import DisplayFrame, MethodStatus
from evlive.viewer.pictures import LONGEST_SPAN_US
from evlive.viewer.request import RenderRequest

KEPT_METHODS = 6


@dataclass(frozen=True)
class Rendered:
    step: Step
    displayed: DisplayFrame

    @property
    def number(self) -> int:
        return self.displayed.frame.number


@dataclass(frozen=True)
class Pair:
    """Two frames that follow each other, and the instants between them."""

    before: Rendered
    after: Rendered
    interval: StepInterval

    def at(self, fraction: Fraction) -> DisplayFrame:
        """Where nothing can be interpolated, the nearer frame stands in."""
        before, after = self.before.displayed, self.after.displayed
        nearer = after if 2 * fraction > 1 else before
        if not (fraction and self.interval.can_interpolate):
            return nearer
        time_us = before.time_us + round(fraction * (after.time_us - before.time_us))
        return replace(
            after,
            frame=nearer.frame,
            position=before.position + fraction * (after.position - before.position),
            time_us=time_us,
            results=dict(zip(after.results, self.interval.images_at(time_us), strict=True)),
        )


class MethodCache:
    """The methods that were used last, so that switching back is instant."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._loaded: OrderedDict[tuple[Config, CameraPace | None], Method] = OrderedDict()

    @property
    def broken_frames(self) -> int:
        return sum(each.faults for each in self._loaded.values())

    def get(self, config: Config, pace: CameraPace | None) -> Method:
        of_the_run = "sharpen", "use_events", "hdr", "hdr_model"
        config = config.only(*option_names(Section.MODEL, without=of_the_run))
        key = config, pace
        if key not in self._loaded:
            self._loaded[key] = load_compared(config, self._report, pace)
        self._loaded.move_to_end(key)
        while len(self._loaded) > KEPT_METHODS:
            self._loaded.popitem(last=False)
        return self._loaded[key]


class Renderer:
    """Serves one source."""

    def __init__(self, source: SourceInfo, cache: MethodCache, report: Report) -> None:
        self._source = source
        self._cache = cache
        self._report = report
        self._methods: dict[str, Method] = {}
        self._engine: Engine | None = None
        self._previous: DisplayFrame | None = None
        self.options = DEFAULT_OPTIONS
        self.scale = DEFAULT_SCALE

    @property
    def engine(self) -> Engine:
        assert self._engine
        return self._engine

    def prepare(
        self, request: RenderRequest, frame_size: Size, pace: CameraPace | None = None
    ) -> None:
        """Load and compile what the request needs. A camera's `pace` may choose a smaller size."""
        config = request.config
        self.options = EngineOptions.of(config, self._source, self._report)
        self._methods = {
            model: self._cache.get(request.config_of(model), pace) for model in request.models
        }
        for method in self._methods.values():
            method.prepare(frame_size)
        scales = (each.scale for each in self._methods.values())
        self.scale = next(scales, config.scale or DEFAULT_SCALE)
        self.set_sharpen(config.sharpen)

    def set_sharpen(self, sharpen: float | None) -> None:
        for method in self._methods.values():
            method.sharpen = sharpen

    def restart(self) -> Engine:
        """Return the engine, which has forgotten all earlier frames."""
        self._previous = None
        methods = list(self._methods.values())
        if self._engine:
            self._engine.restart(methods, self.options)
        else:
            self._engine = Engine(self._source.size, methods, self.options, self._report)
        return self._engine

    def render(self, step: Step) -> Rendered:
        """Take the engine's steps in their order."""
        window, frame = step.window, step.window.frame
        images = (each.image for each in step.upscaled)
        self._previous = DisplayFrame(
            frame,
            Fraction(frame.number),
            frame.middle_us,
            self.scale,
            results=dict(zip(self._methods, images, strict=True)),
            events=self._recent_events(window),
            events_end_us=frame.end_us,
            period_us=max(frame.middle_us - window.start_us, frame.exposure_us),
            calibration=self.options.calibration,
            timing=step.timing,
            methods={model: _status_of(each) for model, each in self._methods.items()},
            broken_frames=self._cache.broken_frames,
        )
        return Rendered(step, self._previous)

    def _recent_events(self, window: Window) -> tuple[Array, ...]:
        """Windows overlap, so each adds only what is new."""
        previous = self._previous
        if window.first or previous is None:
            return (window.events,)
        oldest_us = window.start_us - LONGEST_SPAN_US
        kept = [each for each in previous.events if len(each) and each[-1][0] >= oldest_us]
        return *kept, events_between(window.events, previous.events_end_us, window.frame.end_us)


def _status_of(method: Method) -> MethodStatus:
    sharpen = method.sharpen if "sharpen" in method.supports else None
    supports = frozenset(method.supports)
    return MethodStatus(
        method.name,
        method.backend,
        method.why_this_backend,
        supports,
        sharpen,
        method.identity,
        method.checksum,
    )
