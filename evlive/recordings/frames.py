"""One stream of frames: in playing order, checked against the sensor, and with 8 bits."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from evlive.errors import EvliveError
from evlive.packets import Array, Frame, Size
from evlive.recordings.cache import Progress, cached
from evlive.recordings.damage import DamageCounter, DamageError, skipped
from evlive.recordings.order import FAR_US, frame_order
from evlive.recordings.pixels import NO_BAYER, Levels, Pixels, detect_bayer, detect_range
from evlive.recordings.reader import Reader, Stream

SAMPLED_FRAMES = 5  # that are searched for a colour filter's grid


def ordered_frames(reader: Reader, stream: Stream) -> tuple[Array, list[str]]:
    """Return the entries in playing order, and a line for what had to be moved or left out."""
    entries = reader.entries_of(stream)
    rows, swapped, outliers = frame_order(entries["first_us"])
    swaps = DamageCounter("sorted {} frames that were out of order")
    if len(swapped):
        swaps.add(len(swapped), reader.place(entries[swapped[0]]))
    lines = [skipped(reader.place(each), "its time fits no other") for each in entries[outliers]]
    if 3 * (distinct := len(np.unique(entries["first_us"]))) <= len(entries) and distinct:
        lines.append(
            f"{len(entries):,} frames have only {distinct:,} different times; "
            "their stamps are missing, or were saved with too few digits"
        )
    return entries[rows], lines + swaps.lines()


class FrameSequence:
    """`bits` and `bayer` are the user's; where neither they nor the file say, they are detected."""

    def __init__(
        self,
        reader: Reader,
        stream: Stream,
        sensor: Size,
        bits: int | None,
        bayer: str | None,
        progress: Progress | None,
    ) -> None:
        self._reader = reader
        self._stream = stream
        self._sensor = sensor
        self.entries, self.damage = ordered_frames(reader, stream)
        self.notes: list[str] = []
        first = next(self._stored(range(len(self.entries))), None)
        if first is None:
            raise EvliveError(f"every frame of {reader.path} is damaged{self._first_error()}")
        self.first_size = first.size
        self._check_sensor(first)
        levels = None
        if bits is None and not stream.bits and first.image.dtype != np.uint8:
            bits, levels = self._range(first, progress)
        bits = (stream.bits or 16) if bits is None else bits
        self.pixels = Pixels(bits, (bayer or stream.bayer or self._bayer(first)).lower(), levels)

    def frame(self, number: int) -> Frame:
        """Raises DamageError."""
        entry = self.entries[number]
        frame = self._reader.content(entry)
        assert isinstance(frame, Frame)
        if not frame.fits_on(self._sensor):
            raise DamageError("its image does not fit on the sensor")
        if abs(frame.timestamp_us - int(entry["first_us"])) > FAR_US:
            raise DamageError("its time is not the one in the index")
        return replace(frame, image=self.pixels.image_of(frame), number=number)

    def _stored(self, numbers: Iterable[int]) -> Iterator[Frame]:
        for number in numbers:
            with suppress(DamageError):
                if isinstance(frame := self._reader.content(self.entries[number]), Frame):
                    yield frame

    def _first_error(self) -> str:
        for entry in self.entries[:1]:
            try:
                self._reader.content(entry)
            except DamageError as error:
                return f" or missing; at {self._reader.place(entry)}, {error}"
        return ""

    def _check_sensor(self, first: Frame) -> None:
        declared = self._stream.size or first.size
        if (declared != self._sensor and first.position == (0, 0)) or not first.fits_on(
            self._sensor
        ):
            sizes = "the frames are {}x{} and the events {}x{}".format(*first.size, *self._sensor)
            raise EvliveError(
                f"in {self._reader.path} {sizes}, so of different sensors; "
                "evlive needs both from one DAVIS"
            )

    def _range(self, first: Frame, progress: Progress | None) -> tuple[int, Levels | None]:
        """One range serves all frames, so that a dark one is not brightened."""

        def images(advance: Progress) -> Iterator[Array]:
            for done, frame in enumerate(self._stored(range(len(self.entries)))):
                advance(done / len(self.entries))
                yield frame.image

        def find(advance: Progress) -> dict[str, Array]:
            bits, levels = detect_range(images(advance))
            return {"bits": np.array(bits), "levels": np.array(levels or ())}

        topic = f"range of stream {self._stream.id}"
        found = cached(self._reader.image_files(), topic, find, progress)
        bits, levels = int(found["bits"]), tuple(found["levels"].tolist()) or None
        stored = "16-bit" if first.image.itemsize == 2 else first.image.dtype.name
        if levels:
            self.notes.append("took the {} frames to run from {} to {}".format(stored, *levels))
        else:
            self.notes.append(f"took the {stored} frames to use {bits} bits; --bits overrides that")
        return bits, levels

    def _bayer(self, first: Frame) -> str:
        if first.image.ndim == 3:
            return NO_BAYER
        numbers = np.unique(np.linspace(0, len(self.entries) - 1, SAMPLED_FRAMES).astype(int))
        pattern = detect_bayer(list(self._stored(numbers.tolist())))
        if pattern != NO_BAYER:
            self.notes.append(
                f"took the frames to be raw colour in the pattern {pattern}; --bayer overrides that"
            )
        return pattern
