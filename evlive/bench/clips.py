"""Recordings to time on, all made from one lap of the simulated camera's scene."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np

from evlive.cameras.simulated import SIZE
from evlive.packets import Array, Frame, Size, join_events, pick_events
from evlive.recordings.aedat4.writer import AedatWriter, camera_streams
from evlive.simulator.chart import CIRCLE_FRAMES, LOOP_FRAMES, chart_scene, circling_chart
from evlive.simulator.filming import Shutter, film
from evlive.simulator.sensor import Sensor, SensorProfile

SHUTTER = Shutter(exposure_us=20_000)
LONG_SHUTTER = Shutter(100_000, 80_000)
TINT = np.array([0.8, 1.0, 0.9], np.float32)


@dataclass(frozen=True)
class BenchClip:
    """The scene gives about 50,000 events a frame at 346x260. A larger sensor sees it repeated."""

    frames: int = 200
    size: Size = SIZE
    event_copies: int = 1  # 0 makes a still scene
    colour: bool = False
    blur: float = 0  # in pixels; the whole scene then circles, under a long exposure
    gain: float = 1  # of the frames, which clip above 1

    def write(self, path: Path) -> Path:
        with AedatWriter(path, camera_streams("evlive_simulated", self.size)) as writer:
            for packet in self._packets():
                writer.write(packet)
        return path

    def _packets(self) -> Iterator[Frame | Array]:
        shutter = LONG_SHUTTER if self.blur else SHUTTER
        lap = _lap(
            min(self.frames, CIRCLE_FRAMES if self.blur else LOOP_FRAMES), shutter, self.blur
        )
        shaped = [(self._events(events), self._frame(frame)) for events, frame in lap]
        for number, (events, frame) in enumerate(islice(cycle(shaped), self.frames)):
            later_us = number // len(lap) * len(lap) * shutter.period_us
            events = join_events([events])
            events["timestamp"] += later_us
            yield events
            image = frame.image if self.event_copies else shaped[0][1].image
            yield replace(frame, image=image, timestamp_us=frame.timestamp_us + later_us)

    def _frame(self, frame: Frame) -> Frame:
        width, height = self.size
        image = np.tile(frame.image, (-(-height // SIZE[1]), -(-width // SIZE[0])))
        image = image[:height, :width]
        image = (image * np.float32(self.gain)).clip(max=255).astype(np.uint8)
        if self.colour:
            image = (image[..., None] * TINT).astype(np.uint8)
        return replace(frame, image=np.ascontiguousarray(image))

    def _events(self, events: Array) -> Array:
        if not self.event_copies:
            return pick_events(events, np.arange(0, len(events), 100))
        width, height = self.size
        corners = list(product(range(0, width, SIZE[0]), range(0, height, SIZE[1])))
        corners *= self.event_copies
        tiled = pick_events(events, np.arange(len(events)).repeat(len(corners)))
        for axis, shifts in zip("xy", np.array(corners, np.int16).T, strict=True):
            tiled[axis] += np.tile(shifts, len(events))
        return pick_events(tiled, (tiled["x"] < width) & (tiled["y"] < height))


@cache
def _lap(frames: int, shutter: Shutter, blur: float) -> list[tuple[Array, Frame]]:
    sensor = Sensor(SensorProfile(), SIZE, np.random.default_rng(0))
    speed = blur * shutter.period_us / shutter.exposure_us
    scene = circling_chart(SIZE, speed) if blur else chart_scene(SIZE)
    packets = list(islice(film(scene, sensor, shutter), 2 * frames))
    batches = [each for each in packets if isinstance(each, np.ndarray)]
    return list(zip(batches, (each for each in packets if isinstance(each, Frame)), strict=True))
