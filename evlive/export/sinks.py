"""Takes images one by one: a folder of PNGs, or a video."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import cv2

from evlive.errors import EvliveError
from evlive.export.targets import TIMESTAMPS
from evlive.packets import Array, Frame

VIDEO_TICK = Fraction(1, 90_000)
MATROSKA_TICK = Fraction(1, 1000)  # all that the format's usual time base holds


class Sink(Protocol):
    def write(self, image: Array, frame: Frame) -> None: ...

    def close(self) -> None: ...


def write_png(path: Path, image: Array) -> None:
    # imwrite would hide a full disk behind False.
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())


class PngFolder:
    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder, 0
        self._file = (folder / TIMESTAMPS).open("w", newline="", encoding="utf-8")
        self._table = csv.writer(self._file, lineterminator="\n")
        self._table.writerow(["file", "timestamp_us", "exposure_us"])

    def write(self, image: Array, frame: Frame) -> None:
        name = f"{self._count:06}.png"
        write_png(self._folder / name, image)
        self._table.writerow([name, frame.timestamp_us, frame.exposure_us])
        self._count += 1

    def close(self) -> None:
        self._file.close()


class Video:
    """Each frame lasts until the next, by `positions_us`; the last lasts `interval_us`."""

    def __init__(
        self, path: Path, format_name: str, positions_us: Array, interval_us: int, comment: str
    ) -> None:
        import av

        self._av, self._positions_us, self._interval_us = av, positions_us, interval_us
        self._lossless = format_name == "mkv"
        self._tick = MATROSKA_TICK if self._lossless else VIDEO_TICK
        # An absolute path, or FFmpeg would take what comes before a colon for a protocol.
        self._container = av.open(
            str(path.resolve()), "w", options={} if self._lossless else {"movflags": "+faststart"}
        )
        self._container.metadata["comment"] = comment
        self._stream: Any = None
        self._last = -1
        self._held: deque[Any] = deque()  # packets that wait to learn how long they last

    def write(self, image: Array, frame: Frame) -> None:
        if self._stream is None:
            self._start(image, frame)
        if image.shape != self._shape:
            raise EvliveError(
                "the frames change their size or colours, which a video cannot; export PNGs"
            )
        picture = self._av.VideoFrame.from_ndarray(image, "gray" if image.ndim == 2 else "bgr24")
        ticks = round(
            (int(self._positions_us[frame.number]) - self._first_us) / (self._tick * 1_000_000)
        )
        picture.pts = self._last = max(ticks, self._last + 1)
        picture.time_base = self._tick
        with self._worded():
            self._store(self._stream.encode(picture))

    def close(self) -> None:
        with self._worded(), self._container:
            if self._stream is not None:
                self._store(self._stream.encode(None))
                self._held[0].duration = max(round(self._interval_us / (self._tick * 1_000_000)), 1)
                self._container.mux(self._held.popleft())

    @contextmanager
    def _worded(self) -> Iterator[None]:
        try:
            yield
        except self._av.FFmpegError as error:
            raise EvliveError(f"the video cannot be written ({error.strerror})") from error

    def _start(self, image: Array, frame: Frame) -> None:
        self._shape, self._first_us = image.shape, int(self._positions_us[frame.number])
        rate = Fraction(1_000_000, self._interval_us).limit_denominator(1001)
        # Without B-frames, packets leave the encoder in the order of their times.
        options = (
            {"level": "3"} if self._lossless else {"crf": "16", "preset": "veryfast", "bf": "0"}
        )
        stream = self._stream = self._container.add_stream(
            "ffv1" if self._lossless else "libx264", rate, options
        )
        stream.height, stream.width = image.shape[:2]  # even, as every scale is
        stream.time_base = stream.codec_context.time_base = self._tick
        stream.pix_fmt = ("gray" if image.ndim == 2 else "bgr0") if self._lossless else "yuv420p"
        # The conversion is BT.601's, and players would guess BT.709 at this size.
        if not self._lossless:
            stream.codec_context.colorspace, stream.codec_context.color_range = 6, 1

    def _store(self, packets: list[Any]) -> None:
        self._held.extend(packets)
        while len(self._held) > 1:
            packet = self._held.popleft()
            packet.duration = self._held[0].pts - packet.pts
            self._container.mux(packet)
