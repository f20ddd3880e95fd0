"""Interpolates any instant between two upscaled frames."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import cv2

from evlive import images
from evlive.engine.interpolation.inputs import NetworkInputs
from evlive.engine.interpolation.network import THREADS, FlowNetwork, graph_of, network_for
from evlive.engine.interpolation.repeats import REPEAT_MESSAGE
from evlive.engine.interpolation.warping import Warper
from evlive.engine.methods.base import UpscaledFrame
from evlive.packets import Array, Result

THREAD_NAME = "evlive-interpolation"
MAX_GAP_US = 1_000_000
NO_EVENTS_MESSAGE = "no events between some frames, so they are interpolated by optical flow alone"
HOLE_MESSAGE = "events were lost at times, so those instants are interpolated by optical flow alone"
BREAK_MESSAGE = (
    "nothing is interpolated across a scene cut, a clock reset or a pause of a second or more"
)


class Interval:
    """The time between two frames that follow each other. Their images must stay unchanged."""

    def __init__(
        self, before: UpscaledFrame, after: UpscaledFrame, graph: Path | None = None
    ) -> None:
        self._graph = graph or graph_of(None)
        self._before = before
        self._after = after
        self._size = after.window.frame.size
        self.start_us = before.window.frame.middle_us
        self.end_us = after.window.frame.middle_us

    @property
    def can_interpolate(self) -> bool:
        return self._is_unbroken and (self._after.window.same_scene or not self._inputs.is_cut)

    @property
    def _is_unbroken(self) -> bool:
        window = self._after.window
        follows = not window.first and window.start_us == self.start_us
        gap_us = window.frame.timestamp_us - self._before.window.frame.end_us
        return (
            follows and not self._has_repeat and self.start_us < self.end_us and gap_us < MAX_GAP_US
        )

    def prepare(self) -> None:
        """Do on two cores the work that all instants share. Threads may then ask for any."""
        if self._is_unbroken:
            with ThreadPoolExecutor(1, THREAD_NAME) as helper:
                tracking = helper.submit(self._inputs.follow_events)
                _ = self._warper, self._network
                tracking.result()

    def message(self, expects_events: bool = True) -> str:
        """Return what the user should know of this interval, if anything."""
        if not self.can_interpolate:
            return REPEAT_MESSAGE if self._has_repeat else BREAK_MESSAGE
        if not expects_events:
            return ""
        if not self._inputs.has_events:
            return NO_EVENTS_MESSAGE
        return HOLE_MESSAGE if self._inputs.hole else ""

    @property
    def _has_repeat(self) -> bool:
        return self._before.window.repeats or self._after.window.repeats

    def results_at(self, times_us: Sequence[int]) -> Iterator[Result]:
        """Interpolate instants in turn, while two threads work on the next ones."""
        if not times_us:
            return
        self.prepare()
        with ThreadPoolExecutor(THREADS, THREAD_NAME) as pool:
            images = deque(pool.submit(self.image_at, each) for each in times_us[:THREADS])
            for index, time_us in enumerate(times_us, THREADS):
                if index < len(times_us):
                    images.append(pool.submit(self.image_at, times_us[index]))
                yield self._result(images.popleft().result(), time_us)

    def image_at(self, time_us: int) -> Array:
        if not self.start_us < time_us < self.end_us:
            return (self._before if time_us <= self.start_us else self._after).image.copy()
        fraction = (time_us - self.start_us) / (self.end_us - self.start_us)
        field = self._network.predict(self._inputs.at(fraction))
        return self._warper.draw(field.steadied(fraction))

    def _result(self, image: Array, time_us: int) -> Result:
        nearer = self._after if 2 * time_us > self.start_us + self.end_us else self._before
        return Result(image, time_us, 0, nearer.result.original, between=True)

    @cached_property
    def _network(self) -> FlowNetwork:
        return network_for(self._size, self._graph)

    @cached_property
    def _warper(self) -> Warper:
        return Warper(
            self._before.image, self._after.image, self._size, self._inputs.flows.usual_travel
        )

    @cached_property
    def _inputs(self) -> NetworkInputs:
        early, late = (
            cv2.resize(images.grey(end.image), self._size, interpolation=cv2.INTER_AREA)
            for end in (self._before, self._after)
        )
        return NetworkInputs(early, late, self._before.window, self._after.window)
