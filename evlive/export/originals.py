"""What a recording holds, on its way into an .aedat4 file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evlive.engine.timing.timing import Timing
from evlive.errors import Report, quiet
from evlive.export.imu import accelerometer_gain, with_gain
from evlive.packets import IMU, Array, Frame, Notice, Readings, join_events
from evlive.recordings.aedat4.reader import AedatFile
from evlive.recordings.aedat4.writer import AedatWriter, camera_streams
from evlive.recordings.reader import EVENTS, FRAMES, IMUS, TRIGGERS, Stream
from evlive.recordings.recording import Recording


class Originals(ABC):
    streams: list[Stream]
    compression: str

    @abstractmethod
    def copy_to(self, writer: AedatWriter) -> Iterator[int]:
        """Pauses after each frame, and yields its timestamp."""


class StoredPackets(Originals):
    """Of an AEDAT 4 file: its packets as they are stored, whatever they hold."""

    def __init__(self, file: AedatFile, recording: Recording, numbers: range) -> None:
        self.streams = list(file.header.streams.values())
        self.compression = file.header.compression
        self._file = file
        self._frame_stream = recording.streams.frames.id
        self._entries = _entries_of_range(recording, numbers)

    def copy_to(self, writer: AedatWriter) -> Iterator[int]:
        for entry in self._entries:
            stream, count, first_us, last_us = (
                int(entry[name]) for name in ("stream", "count", "first_us", "last_us")
            )
            writer.write_body(stream, self._file.body(entry), (count, first_us, last_us))
            if stream == self._frame_stream:
                yield first_us


class ConvertedPackets(Originals):
    """Of any format: one camera's packets as evlive reads them, corrected by `timing`."""

    def __init__(
        self, recording: Recording, numbers: range, timing: Timing, report: Report = quiet
    ) -> None:
        found = recording.streams
        held = {
            FRAMES: found.frames,
            EVENTS: found.events,
            IMUS: found.imu,
            TRIGGERS: found.triggers,
        }
        usual = camera_streams(recording.info.camera, recording.info.size)
        self.streams = [stream for stream in usual if held[stream.kind]]
        self.compression = "LZ4"
        self._packets = recording.everything(numbers)
        self._sensor = recording.info.size
        self._timing = timing
        self._report = report
        self._imu_gain = accelerometer_gain(recording, report)

    def copy_to(self, writer: AedatWriter) -> Iterator[int]:
        for packet in self._packets:
            if isinstance(packet, Notice):
                self._report(packet.text)
            elif isinstance(packet, Frame):
                writer.write(self._timing.corrected_frame(packet))
                yield packet.timestamp_us
            elif isinstance(packet, np.ndarray):
                events = join_events([packet])
                self._timing.correct_events(events, self._sensor)
                writer.write(events)
            elif packet.records.dtype == IMU:
                writer.write(Readings(with_gain(packet.records, self._imu_gain)))
            else:
                writer.write(packet)


def lasting_corrections(stated: Timing, settled: Timing) -> Timing:
    """What is worth writing into a copy. Exposure and offset are estimates unless stated."""
    stated = replace(stated, stamped_at_start=bool(stated.exposure_us) and settled.stamped_at_start)
    return replace(stated, inverted=settled.inverted, flip=settled.flip, withheld=False)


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
