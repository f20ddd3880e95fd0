"""Points a sensor at a scene."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Protocol

import numpy as np

from evlive.packets import Array, Frame
from evlive.simulator.sensor import Sensor

MAX_STEP_PIXELS = 0.6  # the scene moves no further than this between two renderings


class Scene(Protocol):
    """Time is counted in frame periods: frame k has its mid-exposure at time k."""

    def irradiance(self, time: float) -> Array:
        """The light on each sensor pixel, float32, where 1 is the frame's full scale."""

    def ground_truth(self, time: float) -> Array:
        """The same at the high resolution."""

    def speed(self, time: float) -> float:
        """The fastest motion, in sensor pixels a period."""


@dataclass(frozen=True)
class Shutter:
    period_us: int = 40_000
    exposure_us: int = 6_000
    first_middle_us: int = 1_000_000


def film(scene: Scene, sensor: Sensor, shutter: Shutter, first: int = 0) -> Iterator[Frame | Array]:
    """Yield, without end, each frame and then the events up to the end of its exposure."""

    def scene_time(time_us: float) -> float:
        return (time_us - shutter.first_middle_us) / shutter.period_us

    def expose(start_us: int, end_us: int, light: Array) -> tuple[Array, Array]:
        """Return the light at the end, and its mean over the interval."""
        travel = scene.speed(scene_time(end_us)) * (end_us - start_us) / shutter.period_us
        steps = min(math.ceil(travel / MAX_STEP_PIXELS + 0.5), end_us - start_us)
        if not steps:
            return light, light
        total = light / 2
        for time_us in np.linspace(start_us, end_us, steps + 1)[1:].astype(np.int64).tolist():
            light = scene.irradiance(scene_time(time_us))
            sensor.advance(time_us, light)
            total += light
        return light, (total - light / 2) / steps

    now_us = shutter.first_middle_us + first * shutter.period_us - shutter.period_us // 2
    light = scene.irradiance(scene_time(now_us))
    sensor.start(now_us, light)
    for index in count(first):
        middle_us = shutter.first_middle_us + index * shutter.period_us
        open_us = middle_us - shutter.exposure_us // 2
        light, _ = expose(now_us, open_us, light)
        now_us = open_us + shutter.exposure_us
        sensor.switch_shutter()
        # In halves, so that the instant of the ground truth is among the samples.
        light, early = expose(open_us, middle_us, light)
        light, late = expose(middle_us, now_us, light)
        sensor.switch_shutter()
        yield Frame(sensor.read_out((early + late) / 2), open_us, shutter.exposure_us)
        yield sensor.drain()
