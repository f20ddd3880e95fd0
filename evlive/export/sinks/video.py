"""Videos in which each frame lasts until the next."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from evlive.backends.cpu import core_count
from evlive.errors import EvliveError, Report
from evlive.export.sinks.base import Sink, check_same_shape
from evlive.packets import Array, Result

MP4_TICKS_HZ = 90_000, 10_000  # the usual one, and one at which a frame can last for a day
MP4_MAX_TICKS = 2**31 - 1  # for one frame
MATROSKA_TICK_HZ = 1000  # all that the format's usual time base holds
REPORTED_PAUSE_US = 60_000_000
MAX_PAUSE_US = 24 * 3600 * 1_000_000  # a longer one is a clock that jumped
SHORTENED_PAUSE_US = 1_000_000

H264 = {
    "crf": "17.5",
    "preset": "superfast",
    "bf": "0",  # so that packets leave the encoder in the order of their times
    # These searches cost a quarter of the time, and spend bits on keeping grain.
    "x264-params": "aq-mode=0:psy=0:weightp=0:scenecut=0:partitions=none",
}
FFV1 = {"level": "3"}
NETWORK_CORES = 2  # where FFV1's threads would only get in the way
BT601, LIMITED_RANGE = 6, 1
LIMITED_LUMA = np.rint(16 + np.arange(256) * 219 / 255).astype(np.uint8)
NO_CHROMA = 128


@dataclass(frozen=True)
class Pace:
    """Of the results, on the camera's clock."""

    usual_step_us: float
    longest_step_us: float
    slow: float = 1  # how many times as long the video is


class Video(Sink):
    """H.264 in MP4, or FFV1 in Matroska if `lossless`. The results' times must rise."""

    def __init__(
        self, path: Path, lossless: bool, pace: Pace, identity: str, provenance: str, report: Report
    ) -> None:
        import av

        super().__init__()
        self._av = av
        self._path = path
        self._lossless = lossless
        self._pace = pace
        self._report = report
        self._tick_hz = MATROSKA_TICK_HZ if lossless else _mp4_tick_hz(pace)
        if pace.usual_step_us * pace.slow * self._tick_hz < 1e6:
            raise EvliveError(
                f"this video holds at most {self._tick_hz} frames a second; "
                "add --slow, or export PNGs"
            )
        kind, options = ("matroska", {}) if lossless else ("mp4", {"movflags": "+faststart"})
        with self._as_system_errors():
            # An absolute path, or FFmpeg would take what comes before a colon for a protocol.
            self._container = av.open(str(path.resolve()), "w", kind, options)
        self._held.enter_context(self._container)
        self._container.metadata["comment"] = f"evlive {identity}"
        self._container.metadata["description"] = provenance
        self._stream: Any = None
        self._shown_at_us = 0.0
        self._last_tick = -1
        self._has_paused = False
        self._waiting: deque[Any] = deque()  # packets that have yet to learn how long they last

    def write(self, result: Result) -> None:
        if self._stream is None:
            self._start(result)
        check_same_shape(result.image, self._shape, "a video")
        picture = self._picture(result.image)
        picture.time_base = Fraction(1, self._tick_hz)
        picture.pts = self._tick_of(result.time_us)
        with self._as_system_errors():
            self._store(self._stream.encode(picture))

    def _finish(self) -> None:
        with self._as_system_errors():
            self._store(self._stream.encode(None))
            last = self._waiting.pop()
            last.duration = self._ticks(min(self._usual_step_us, REPORTED_PAUSE_US))
            self._container.mux(last)
            self._container.close()

    @property
    def _usual_step_us(self) -> float:
        return self._pace.usual_step_us * self._pace.slow

    def _start(self, result: Result) -> None:
        self._shape = result.image.shape
        self._previous_us = result.time_us
        rate = Fraction(1e6 / min(self._usual_step_us, REPORTED_PAUSE_US)).limit_denominator(1001)
        codec, options = ("ffv1", FFV1) if self._lossless else ("libx264", H264)
        stream: Any = self._container.add_stream(codec, rate, options)
        stream.height, stream.width = self._shape[:2]  # even, as every scale is
        stream.time_base = stream.codec_context.time_base = Fraction(1, self._tick_hz)
        if self._lossless:
            stream.codec_context.thread_count = max(core_count() - NETWORK_CORES, 1)
            stream.pix_fmt = "gray" if result.image.ndim == 2 else "bgr0"
        else:
            stream.pix_fmt = "yuv420p"
            stream.codec_context.colorspace = BT601  # players would guess BT.709 at this size
            stream.codec_context.color_range = LIMITED_RANGE
        self._stream = stream

    def _picture(self, image: Array) -> Any:
        make: Any = self._av.VideoFrame.from_ndarray
        if self._lossless:
            return make(image, "gray" if image.ndim == 2 else "bgr24")
        if image.ndim == 3:  # FFmpeg's own conversion rounds down, which tints grey green
            return make(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")
        chroma = np.full((len(image) // 2, image.shape[1]), NO_CHROMA, np.uint8)
        return make(np.vstack([cv2.LUT(image, LIMITED_LUMA), chroma]), "yuv420p")

    def _tick_of(self, time_us: int) -> int:
        step_us = (time_us - self._previous_us) * self._pace.slow
        self._previous_us = time_us
        where = f"{self._shown_at_us / 1e6:.2f} s into the video"
        if step_us > MAX_PAUSE_US:
            self._report(f"{where}, the clock jumps by more than a day; that is cut to a second")
            step_us = SHORTENED_PAUSE_US
        elif step_us > max(REPORTED_PAUSE_US, 2 * self._usual_step_us) and not self._has_paused:
            self._has_paused = True
            self._report(
                f"{where}, the recording has a hole, and the picture stands for "
                f"{step_us / 6e7:.0f} minutes; --start and --duration pick a part"
            )
        self._shown_at_us += step_us
        self._last_tick = max(self._ticks(self._shown_at_us), self._last_tick + 1)
        return self._last_tick

    def _ticks(self, time_us: float) -> int:
        return round(time_us * self._tick_hz / 1e6)

    def _store(self, packets: list[Any]) -> None:
        self._waiting.extend(packets)
        while len(self._waiting) > 1:
            packet = self._waiting.popleft()
            packet.duration = self._waiting[0].pts - packet.pts
            self._container.mux(packet)

    @contextmanager
    def _as_system_errors(self) -> Iterator[None]:
        try:
            yield
        except self._av.FFmpegError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error


def _mp4_tick_hz(pace: Pace) -> int:
    longest_seconds = min(pace.longest_step_us * pace.slow, MAX_PAUSE_US) / 1e6
    # With a margin, since exposures move the instants that are shown.
    return next(hz for hz in MP4_TICKS_HZ if 2 * longest_seconds * hz < MP4_MAX_TICKS)
