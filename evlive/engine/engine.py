"""Packets in, results out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

from evlive.calibration_files.use import NO_CALIBRATION, Calibration, load_calibration
from evlive.config import DEFAULT_CONFIG, Config
from evlive.engine.interpolation.rate import SteadyRate
from evlive.engine.methods.base import Method, UpscaledFrame
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Window, Windower
from evlive.errors import Report, quiet
from evlive.packets import NO_EVENTS, Packet, Result, Size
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
        return cls(config, calibration, Timing.stated(config, calibration.offset_us))


DEFAULT_OPTIONS = EngineOptions()


class Engine:
    """It runs only while it is called. It takes over the method, which forgets any earlier stream.

    Frames numbered below `first_number` only warm the method up, and give no result.
    """

    def __init__(
        self,
        sensor: Size,
        method: Method,
        options: EngineOptions = DEFAULT_OPTIONS,
        report: Report = quiet,
        first_number: int = 0,
    ) -> None:
        self._method = method
        self._calibration = options.calibration
        self._first_number = first_number
        config = options.config
        self._use_events = config.use_events
        self._rate = SteadyRate(config.fps, report, config.use_events) if config.fps else None
        self._windower = Windower(sensor, method.event_count(sensor), options.timing, report)
        self.reset()

    def push(self, packet: Packet) -> list[Result]:
        return list(self.results_of(packet))

    def results_of(self, packet: Packet) -> Iterator[Result]:
        """Push, making each result only when it is asked for. Take all before the next packet."""
        return self._upscaled(self._windower.push(packet))

    def flush(self) -> list[Result]:
        """Return the results that are still held back."""
        return list(self._remaining())

    def reset(self) -> None:
        """Forget the past, and what is held back."""
        self._windower.reset()
        self._method.reset(self._calibration.hot_pixels)
        if self._rate:
            self._rate.reset()

    def run(self, packets: Iterable[Packet]) -> Iterator[Result]:
        """Push all and flush, making each result only when it is asked for."""
        for packet in packets:
            yield from self.results_of(packet)
        yield from self._remaining()

    def _remaining(self) -> Iterator[Result]:
        yield from self._upscaled(self._windower.flush())
        yield from self._finished(self._method.flush())

    def _upscaled(self, windows: list[Window]) -> Iterator[Result]:
        for window in windows:
            seen = window if self._use_events else replace(window, events=NO_EVENTS)
            yield from self._finished(self._method.push(seen))

    def _finished(self, frames: list[UpscaledFrame]) -> Iterator[Result]:
        for upscaled in frames:
            if upscaled.window.frame.number < self._first_number:
                continue
            for result in self._rate.push(upscaled) if self._rate else [upscaled.result]:
                image = self._calibration.rectified(result.image, result.original)
                yield replace(result, image=image)
