"""Packets in, results out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from evlive.calibration_files.use import NO_CALIBRATION, Calibration
from evlive.engine.painters.base import Painted, Painter
from evlive.engine.timing.timing import Timing
from evlive.engine.windows import Window, Windower
from evlive.errors import Report, quiet
from evlive.packets import Packet, Result, Size


@dataclass(frozen=True)
class EngineOptions:
    """All that shapes the results, beside the model."""

    calibration: Calibration = NO_CALIBRATION
    timing: Timing = Timing()  # noqa: RUF009 (it is frozen)

    @property
    def known_timing(self) -> Timing:
        """What the user states wins over a sensor file."""
        if self.timing.offset_us is not None:
            return self.timing
        return replace(self.timing, offset_us=self.calibration.offset_us)


DEFAULT_OPTIONS = EngineOptions()


class Engine:
    """Owns no thread. It takes over the painter, which forgets any earlier stream."""

    def __init__(
        self,
        sensor: Size,
        painter: Painter,
        options: EngineOptions = DEFAULT_OPTIONS,
        report: Report = quiet,
    ) -> None:
        self._painter = painter
        self._calibration = options.calibration
        self._windower = Windower(sensor, painter.event_count(sensor), options.known_timing, report)
        self.reset()

    def push(self, packet: Packet) -> list[Result]:
        return list(self._results_of(self._windower.push(packet)))

    def flush(self) -> list[Result]:
        """Return the results that are still held back."""
        return list(self._remaining())

    def reset(self) -> None:
        """Forget the past, and what is held back."""
        self._windower.reset()
        self._painter.reset(self._calibration.hot_pixels)

    def run(self, packets: Iterable[Packet]) -> Iterator[Result]:
        """Push all and flush, making each result only when it is asked for."""
        for packet in packets:
            yield from self._results_of(self._windower.push(packet))
        yield from self._remaining()

    def _remaining(self) -> Iterator[Result]:
        yield from self._results_of(self._windower.flush())
        yield from self._finished(self._painter.flush())

    def _results_of(self, windows: list[Window]) -> Iterator[Result]:
        for window in windows:
            yield from self._finished(self._painter.push(window))

    def _finished(self, paintings: list[Painted]) -> Iterator[Result]:
        for painted in paintings:
            frame = painted.window.published or painted.window.frame
            image = self._calibration.rectified(painted.image, frame)
            yield Result(image, frame.middle_us, frame.exposure_us, frame)
