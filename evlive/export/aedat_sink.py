"""A copy of a recording, with the super-resolved frames as a further stream."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from evlive.packets import Array, Frame
from evlive.recordings.aedat4.packets import RECONSTRUCTION
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.writer import AedatWriter
from evlive.recordings.reader import FRAMES, MODEL_KEY, Stream
from evlive.recordings.recording import Recording

STREAM_NAME = "super_resolved"


class AedatCopy:
    """Original packets are copied as they are stored, whatever they hold."""

    def __init__(
        self,
        path: Path,
        recording: Recording,
        numbers: range,
        scale: int,
        panes: int,
        identity: str,
    ) -> None:
        self._recording, self._scale = recording, scale
        assert isinstance(recording.reader, AedatFile)
        self._file = recording.reader
        header, (width, height) = self._file.header, recording.info.size
        names = {each.name for each in header.streams.values()}
        name = next(
            each for k in count(1) if (each := STREAM_NAME + f"_{k}" * (k > 1)) not in names
        )
        size = width * scale * panes, height * scale
        self._stream = Stream(
            max(header.streams) + 1,
            FRAMES,
            name,
            recording.info.camera,
            size,
            {MODEL_KEY: ("string", identity)},
        )
        self._entries, self._copied = _entries_of_range(recording, numbers), 0
        self._writer = AedatWriter(
            path, [*header.streams.values(), self._stream], header.compression
        )

    def write(self, image: Array, frame: Frame) -> None:
        offset = self._recording.frames["offset"][frame.number]
        while self._copied < len(self._entries) and self._entries["offset"][self._copied] <= offset:
            self._copy_next()
        position = frame.position[0] * self._scale, frame.position[1] * self._scale
        self._writer.write(
            replace(frame, image=image, position=position), self._stream.id, RECONSTRUCTION
        )

    def close(self) -> None:
        with self._writer:
            while self._copied < len(self._entries):
                self._copy_next()

    def _copy_next(self) -> None:
        entry = self._entries[self._copied]
        stream, *_, elements, first_us, last_us = entry.item()
        self._writer.write_body(stream, self._file.body(entry), (elements, first_us, last_us))
        self._copied += 1


def _entries_of_range(recording: Recording, numbers: range) -> Array:
    """Return the chosen frames, and the other streams' packets that reach into their time."""
    entries, frames = recording.reader.contents.entries, recording.frames
    if len(numbers) == len(frames):
        return entries
    chosen = frames[numbers.start : numbers.stop]
    start_us = chosen["first_us"].min() - recording.interval_us if numbers.start else -np.inf
    end_us = (
        chosen["first_us"].max() + recording.interval_us if numbers.stop < len(frames) else np.inf
    )
    in_time = (entries["last_us"] >= start_us) & (entries["first_us"] < end_us)
    by_place = (entries["offset"] >= chosen["offset"][0]) & (
        entries["offset"] <= chosen["offset"][-1]
    )
    # Packets of unknown types have no times.
    others = np.where(entries["count"] > 0, in_time, by_place)
    is_frame = entries["stream"] == recording.streams.frames.id
    return entries[np.where(is_frame, by_place, others)]
