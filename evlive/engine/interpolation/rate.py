"""The engine's last stage: it turns upscaled frames into pictures at a steady rate."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from evlive.engine.interpolation.interval import Interval
from evlive.engine.methods.base import UpscaledFrame
from evlive.errors import Report, once
from evlive.packets import Result

SAME_INSTANT_US = 1  # both a frame's middle and the steady instants are rounded


class SteadyRate:
    """Gives a result every 1/fps s. After a break, the count starts again at the next frame."""

    def __init__(self, fps: float, graph: Path, report: Report, expects_events: bool) -> None:
        self._graph = graph
        self._expects_events = expects_events
        self._step_us = 1e6 / fps
        self._tell_once = once(report)
        self._previous: UpscaledFrame | None = None
        self._origin_us = 0
        self._given = 0

    def reset(self) -> None:
        self._previous = None

    def push(
        self, upscaled: UpscaledFrame, is_behind: Callable[[], bool] = lambda: False
    ) -> Iterator[Result]:
        """Yield the results up to this frame's mid-exposure, each made when it is asked for.

        Once the caller `is_behind`, the rest of the interpolated ones are left out.
        """
        middle_us = upscaled.window.frame.middle_us
        previous = self._previous
        self._previous = replace(upscaled, image=upscaled.image.copy())  # the caller may draw on it
        interval = Interval(previous, upscaled, self._graph) if previous else None
        if interval and self._next_us < middle_us - SAME_INSTANT_US:
            interval.prepare()
        if message := interval and interval.message(self._expects_events):
            self._tell_once(message)
        if interval and interval.can_interpolate:
            for result in interval.results_at(self._take_instants(middle_us - SAME_INSTANT_US)):
                yield result
                if is_behind():
                    break
        else:
            self._origin_us = middle_us
            self._given = 0
        if self._next_us <= middle_us + SAME_INSTANT_US:
            self._given += 1
            yield upscaled.result

    def _take_instants(self, before_us: int) -> list[int]:
        instants = []
        while self._next_us < before_us:
            instants.append(self._next_us)
            self._given += 1
        return instants

    @property
    def _next_us(self) -> int:
        return self._origin_us + round(self._given * self._step_us)
