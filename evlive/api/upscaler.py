"""`evlive.Upscaler`: the engine, for a caller's own loop."""

import math
import operator
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from evlive.api.events_in import ordered_batches
from evlive.api.frames_in import FrameIntake
from evlive.api.keywords import Name, config_of, file_failures, log
from evlive.config import DEFAULT_MODEL, MAX_SECONDS, UserFunction, option_names
from evlive.engine.engine import Engine, EngineOptions
from evlive.engine.methods.loading import load_method
from evlive.errors import EvliveError
from evlive.packets import Array, Deadline, Frame, Imu, Result, Size
from evlive.recordings.reader import MAX_SENSOR_SIDE
from evlive.source import SourceInfo

if TYPE_CHECKING:
    from dv_processing import EventStore
    from dv_processing import Frame as DvFrame

# Two clocks that have run this long and differ by a power of a thousand differ in their unit.
LONG_RUNNING_US = 10**9
UNITS = {-2: "seconds", -1: "milliseconds"}


class Upscaler:
    """Push frames and events in roughly the order of time, and take results as they are ready.

    `resolution` is the sensor's (width, height); the keywords are those of `upscale`. With
    `overlap`, results come up to two frames later, but as fast as a file's. With `max_wait`, a
    frame waits for its events only until a frame comes that is this many seconds newer. It serves
    one caller at a time, and the stream may go on after a packet is refused.
    """

    def __init__(
        self,
        resolution: Size,
        model: Name | UserFunction = DEFAULT_MODEL,
        scale: int | None = None,
        *,
        overlap: bool = False,
        max_wait: float | None = None,
        **options: Any,
    ) -> None:
        self._sensor = _checked_resolution(resolution)
        self._max_wait_us = None if max_wait is None else _checked_wait_us(max_wait)
        names = option_names(without=("camera", "start", "duration"))
        config = config_of("Upscaler", names, model=model, scale=scale, **options)
        self._frames = FrameIntake(self._sensor, config.bits, config.bayer)
        self._compares_clocks = config.event_offset is None
        source = SourceInfo("the stream", "", self._sensor)
        with file_failures():
            engine = EngineOptions.of(config, source, log.warning)
            self._method = load_method(config, log.info)
            self._method.prepare(self._sensor)
        self._engine = Engine(self._sensor, self._method, engine, log.warning)
        self._overlaps = overlap
        self.reset()

    def push(self, packet: "Frame | Array | Imu | DvFrame | EventStore") -> list[Result]:
        """Return the results that this packet completes: often none, sometimes several."""
        if isinstance(packet, np.ndarray):
            return self._push_events(packet)
        if isinstance(packet, Frame):
            return self._push_frame(self._frames.of(packet))
        if isinstance(packet, Imu):  # so that all of `read` can be pushed
            return []
        # By name, so that dv-processing is not imported for those who do not use it.
        kind = f"{type(packet).__module__}.{type(packet).__name__}"
        if kind == "dv_processing.EventStore":
            return self._push_events(packet.numpy())
        if kind == "dv_processing.Frame":
            return self._push_frame(self._frames.of_dv(packet))
        raise EvliveError(
            f"a {type(packet).__name__} is no packet; push evlive.Frame(...), evlive.events(...), "
            "or dv-processing's Frame or EventStore"
        )

    def flush(self) -> list[Result]:
        """Return the results that are still held back. The stream may go on."""
        return self._engine.flush()

    def reset(self) -> None:
        """Forget the past, and what is held back."""
        self._engine.reset()
        if self._overlaps:
            self._method.overlap()
        self._frame_us = self._event_us = 0

    def _push_frame(self, frame: Frame) -> list[Result]:
        self._note_clocks(frame.timestamp_us, self._event_us)
        results = self._engine.push(frame)
        if self._max_wait_us is not None:
            results += self._engine.push(Deadline(frame.middle_us - self._max_wait_us))
        return results

    def _push_events(self, packet: Array) -> list[Result]:
        results = []
        for batch in ordered_batches(packet, self._sensor):
            self._note_clocks(self._frame_us, int(batch["timestamp"][-1]))
            results += self._engine.push(batch)
        return results

    def _note_clocks(self, frame_us: int, event_us: int) -> None:
        if self._compares_clocks and min(frame_us, event_us) >= LONG_RUNNING_US:
            power = math.log(event_us / frame_us, 1000)
            if round(power) and abs(power - round(power)) < 1e-4:
                wrong = "events" if power < 0 else "frames"
                unit = UNITS.get(-abs(round(power)), "another unit")
                raise EvliveError(f"the {wrong}' times look like {unit}; give microseconds")
        self._frame_us = frame_us
        self._event_us = event_us


def _checked_wait_us(seconds: Any) -> int:
    if not (isinstance(seconds, Real) and 0 <= float(seconds) < MAX_SECONDS):
        raise EvliveError(f"max_wait must be 0 or more seconds, not {seconds!r:.40}")
    return round(1e6 * float(seconds))


def _checked_resolution(resolution: Any) -> Size:
    try:
        width, height = map(operator.index, resolution)
    except (TypeError, ValueError):
        width = height = 0
    if not 0 < min(width, height) <= max(width, height) <= MAX_SENSOR_SIDE:
        raise EvliveError(
            f"the resolution must be (width, height), each from 1 to {MAX_SENSOR_SIDE}, "
            f"not {resolution!r:.40}"
        )
    return width, height
