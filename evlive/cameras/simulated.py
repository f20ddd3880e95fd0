"""The simulated camera: one loop of the chart is filmed, and then played over and over."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count

import numpy as np

from evlive.cameras.base import LiveSource
from evlive.cameras.settings import LIMITS_MS, CameraSettings
from evlive.errors import EvliveError
from evlive.packets import Array, Deadline, Frame, Packet, Size, join_events
from evlive.simulator.chart import LOOP_FRAMES, chart_scene
from evlive.simulator.filming import Shutter, film
from evlive.simulator.sensor import Sensor, SensorProfile
from evlive.source import SourceInfo

SIZE = 346, 260
INTERVAL_MS = 40.0
MAX_EXPOSURE_MS, EXPOSED_FRACTION = 30.0, 0.75  # unless an exposure is set


class SimulatedCamera(LiveSource):
    def __init__(self, size: Size = SIZE, shaken: bool = True) -> None:
        self._shaken = shaken
        self.info = SourceInfo("Simulated camera", "evlive_simulated", size)
        self._shutter = _shutter_for(self.current_settings())
        self._closed = False
        for number in range(LOOP_FRAMES):  # now, so that playing costs next to nothing
            _loop(size, self._shutter, shaken).take(number)

    def configure(self, settings: CameraSettings) -> None:
        taken = CameraSettings(settings.exposure_ms, frame_interval_ms=settings.frame_interval_ms)
        self.settings = self.settings.updated(taken)
        self._shutter = _shutter_for(self.current_settings())
        if lacking := [
            name for name, value in settings.given().items() if value and name not in taken.given()
        ]:
            raise EvliveError(f"the simulated camera has no {', '.join(lacking)}")

    def current_settings(self) -> CameraSettings:
        shortest_ms, _ = LIMITS_MS["exposure_ms"]
        interval_ms = self.settings.frame_interval_ms or INTERVAL_MS
        exposure_ms = self.settings.exposure_ms or min(
            EXPOSED_FRACTION * interval_ms, MAX_EXPOSURE_MS
        )
        return CameraSettings(
            max(exposure_ms, shortest_ms), auto_exposure=False, frame_interval_ms=interval_ms
        )

    def close(self) -> None:
        self._closed = True

    def packets(self) -> Iterator[Packet | None]:
        """New settings are filmed while they play, and the clock waits for that."""
        end_us = time.time_ns() // 1000
        due = time.monotonic()
        for number in count():
            shutter = self._shutter
            frame, events = _loop(self.info.size, shutter, self._shaken).take(number % LOOP_FRAMES)
            end_us += shutter.period_us
            due = max(due + shutter.period_us / 1e6, time.monotonic() - shutter.period_us / 1e6)
            while time.monotonic() < due and not self._closed:
                yield None
            if self._closed:
                return
            events = join_events([events])
            events["timestamp"] += end_us - frame.end_us
            yield events
            yield replace(frame, timestamp_us=end_us - frame.exposure_us)
            yield Deadline()


def _shutter_for(settings: CameraSettings) -> Shutter:
    exposure_us = round(1000 * (settings.exposure_ms or 0))
    return Shutter(
        max(round(1000 * (settings.frame_interval_ms or 0)), exposure_us + 1000), exposure_us
    )


class _Loop:
    """Each frame of the loop with the events of the period that ends with its exposure."""

    def __init__(self, size: Size, shutter: Shutter, shaken: bool) -> None:
        self._shaken = shaken
        self._size = size
        self._shutter = shutter
        self._filmed: dict[int, tuple[Frame, Array]] = {}
        self._next = 0
        self._film: Iterator[Frame | Array] | None = None

    def take(self, number: int) -> tuple[Frame, Array]:
        if number not in self._filmed:
            if self._film is None or number != self._next:
                sensor = Sensor(SensorProfile(), self._size, np.random.default_rng(0))
                scene = chart_scene(self._size, self._shaken)
                self._film = film(scene, sensor, self._shutter, first=number - 1)
                next(self._film), next(self._film)  # this frame has less than a period of events
            frame, events = next(self._film), next(self._film)
            assert isinstance(frame, Frame) and not isinstance(events, Frame)
            self._filmed[number] = frame, events
            self._next = number + 1
        return self._filmed[number]


_loop = lru_cache(maxsize=2)(_Loop)
