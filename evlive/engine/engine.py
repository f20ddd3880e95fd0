"""Packets in, results out."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from evlive.calibration_files.use import NO_CALIBRATION, Calibration, load_calibration
from evlive.config import DEFAULT_CONFIG, Config
from evlive.engine.hdr.stage import HdrStage
from evlive.engine.interpolation.interval import Interval
from evlive.engine.interpolation.network import graph_of
from evlive.engine.interpolation.rate import SteadyRate
from evlive.engine.interpolation.repeats import RepeatFinder
from evlive.engine.methods.base import ALL_FRAMES, Method, UpscaledFrame
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Window, Windower
from evlive.errors import Report, quiet
from evlive.packets import NO_EVENTS, Array, Packet, Result, Size
from evlive.source import SourceInfo


@dataclass(frozen=True)
class EngineOptions:
    """A configuration, with its files loaded for one source."""

    config: Config = DEFAULT_CONFIG
    calibration: Calibration = NO_CALIBRATION
    timing: Timing = Timing()  # noqa: RUF009 (it is frozen)

    @classmethod
    def of(cls, config: Config, source: SourceInfo, report: Report = quiet) -> Self:
        calibration = load_calibration(config, source, report)
        return cls(config, calibration, Timing.stated(config, calibration.sensor))


DEFAULT_OPTIONS = EngineOptions()


@dataclass(frozen=True)
class Step:
    """One frame, as each of an engine's methods upscaled it."""

    window: Window  # as measured, even where the methods get no events or another frame
    timing: Timing  # as it was in force
    upscaled: tuple[UpscaledFrame, ...]


class StepInterval:
    """Gives each method's image at any instant between two steps that follow each other."""

    def __init__(self, before: Step, after: Step, graph: Path, expects_events: bool) -> None:
        self._intervals = [
            Interval(*pair, graph) for pair in zip(before.upscaled, after.upscaled, strict=True)
        ]
        self.can_interpolate = all(each.can_interpolate for each in self._intervals)
        self.message = max((each.message(expects_events) for each in self._intervals), default="")

    def images_at(self, time_us: int) -> list[Array]:
        return [each.image_at(time_us) for each in self._intervals]


class Engine:
    """Runs one or several methods on a stream, and only while it is called.

    Steps hold every method's image. Results are the first method's, rectified and at the
    configured rate. Frames whose numbers are not `wanted` only give the methods their context.
    """

    def __init__(
        self,
        sensor: Size,
        methods: Method | Sequence[Method],
        options: EngineOptions = DEFAULT_OPTIONS,
        report: Report = quiet,
        wanted: range = ALL_FRAMES,
    ) -> None:
        self._sensor = sensor
        self._report = report
        self._wanted = wanted
        self.is_behind: Callable[[], bool] = lambda: False  # while it is, less is interpolated
        self._windowed_for: object = None
        self.restart([methods] if isinstance(methods, Method) else methods, options)

    def restart(self, methods: Sequence[Method], options: EngineOptions) -> None:
        """Take over these methods and break time. What was learned of the stream is kept."""
        self._methods = methods
        self._options = options
        self.may_look_ahead = True  # if not, no method holds a frame back for later ones
        config, report = options.config, self._report
        self._graph = graph_of(config.interpolator)
        self._rate = (
            SteadyRate(config.fps, self._graph, report, config.use_events) if config.fps else None
        )
        self._repeats = RepeatFinder(report, leaves_out=bool(config.fps))
        hot_pixels = options.calibration.hot_pixels
        self._hdr = HdrStage(config.hdr_model, hot_pixels, report) if config.hdr else None
        if self._hdr:
            self._hdr.prepare(self._sensor)
        event_count = max((each.event_count(self._sensor) for each in methods), default=0)
        if self._windowed_for != (event_count, options.timing, options.calibration):
            self._windowed_for = event_count, options.timing, options.calibration
            self._windower = Windower(self._sensor, event_count, options.timing, report)
        self._windower.break_time()
        self._forget_frames()

    def reset(self) -> None:
        """Forget the past, and what is held back."""
        self._windower.reset()
        self._forget_frames()

    def _forget_frames(self) -> None:
        self._unfinished: deque[tuple[Window, Timing]] = deque()
        self._finished: list[deque[UpscaledFrame]] = [deque() for _ in self._methods]
        for method in self._methods:
            method.reset(self._options.calibration.hot_pixels)
            method.wanted = self._wanted
        self._repeats.reset()
        if self._hdr:
            self._hdr.reset()
        if self._rate:
            self._rate.reset()

    def push(self, packet: Packet) -> list[Result]:
        return list(self.results_of(packet))

    def results_of(self, packet: Packet) -> Iterator[Result]:
        """Push, making each result only when it is asked for. Take all before the next packet."""
        return self._results(self.steps_of(packet))

    def flush(self) -> list[Result]:
        """Return the results that are still held back."""
        return list(self._results(self.steps(())))

    def run(self, packets: Iterable[Packet]) -> Iterator[Result]:
        """Push all and flush, making each result only when it is asked for."""
        return self._results(self.steps(packets))

    def steps_of(self, packet: Packet) -> Iterator[Step]:
        return self.upscale(self._windower.push(packet))

    def steps(self, packets: Iterable[Packet]) -> Iterator[Step]:
        """Push all and flush."""
        yield from self.upscale(self._windower.run(packets))
        for method, finished in zip(self._methods, self._finished, strict=True):
            for upscaled in method.flush():
                finished.append(upscaled)
                yield from self._complete_steps()

    def upscale(self, windows: Iterable[Window]) -> Iterator[Step]:
        """Run the methods on windows, which may also be those of earlier steps."""
        use_events = self._options.config.use_events
        for window in filter(None, map(self._repeats.checked, windows)):
            self._unfinished.append((window, self._windower.timing))
            given = window if use_events else replace(window, events=NO_EVENTS)
            given = self._hdr.filled(given) if self._hdr else given
            for method, finished in zip(self._methods, self._finished, strict=True):
                finished += method.push(given)
                if not self.may_look_ahead:
                    finished += method.flush()
            yield from self._complete_steps()

    def between(self, before: Step, after: Step) -> StepInterval:
        return StepInterval(before, after, self._graph, self._options.config.use_events)

    def _complete_steps(self) -> Iterator[Step]:
        """Methods hold frames back for different lengths of time, so a step waits for the last."""
        while self._unfinished and all(self._finished):
            window, timing = self._unfinished.popleft()
            step = Step(window, timing, tuple(each.popleft() for each in self._finished))
            if window.frame.number in self._wanted:
                yield step

    def _results(self, steps: Iterable[Step]) -> Iterator[Result]:
        for step in steps:
            upscaled = step.upscaled[0]
            rate = self._rate
            for result in rate.push(upscaled, self.is_behind) if rate else [upscaled.result]:
                calibration, frame = self._options.calibration, result.original
                yield replace(
                    result,
                    image=calibration.rectified(result.image, frame),
                    intrinsics=calibration.lens_of_output(frame, self._methods[0].scale),
                )
