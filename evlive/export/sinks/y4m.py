"""Uncompressed video on a pipe, as ffmpeg and GStreamer read it."""

from fractions import Fraction
from typing import BinaryIO

import cv2

from evlive.export.sinks.base import Sink, check_same_shape
from evlive.packets import Array, Result

NO_CHROMA = b"\x80"
MIN_FPS = Fraction(1, 1000)


class Y4mStream(Sink):
    """It holds no times, so the frames play at one steady rate."""

    def __init__(self, pipe: BinaryIO, fps: float) -> None:
        super().__init__()
        self._pipe = self._held.enter_context(pipe)
        self._fps = max(Fraction(fps).limit_denominator(1001), MIN_FPS)
        self._shape: tuple[int, ...] = ()

    def write(self, result: Result) -> None:
        image = result.image
        if not self._shape:
            self._shape = image.shape
            self._pipe.write(self._header(image))
        check_same_shape(image, self._shape, "a video")
        self._pipe.write(b"FRAME\n")
        self._pipe.writelines(_planes(image))
        self._pipe.flush()

    def _finish(self) -> None:
        pass

    def _header(self, image: Array) -> bytes:
        # GStreamer takes no "mono", so grey gets neutral chroma. The full range keeps every level.
        chroma = "420jpeg" if image.ndim == 2 else "444"
        return (
            f"YUV4MPEG2 W{image.shape[1]} H{image.shape[0]} "
            f"F{self._fps.numerator}:{self._fps.denominator} Ip A1:1 C{chroma} XCOLORRANGE=FULL\n"
        ).encode()


def _planes(image: Array) -> list[bytes]:
    if image.ndim == 2:
        return [image.tobytes(), NO_CHROMA * (image.size // 2)]  # its sides are even, as scales are
    luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
    return [luma.tobytes(), blue.tobytes(), red.tobytes()]
