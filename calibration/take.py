"""A segment of a recording as flat arrays, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from evlive.engine.timing.timing import Timing
from evlive.errors import EvliveError
from evlive.images import grey
from evlive.packets import Array, Frame, Notice, events_between, join_events
from evlive.playback import timed_packets
from evlive.recordings.recording import Recording

MAX_FRAMES, MAX_EVENTS = 250, 15_000_000


@dataclass(frozen=True)
class SensorTake:
    """Times count from the first frame's start."""

    images: Array
    starts_us: Array
    exposures_us: Array
    times_us: Array
    pixels: Array
    rising: Array

    @property
    def span_us(self) -> int:
        return int(self.starts_us[-1] + self.exposures_us[-1])

    @classmethod
    def read(cls, recording: Recording, first: int, timing: Timing) -> "SensorTake":
        frames: list[Frame] = []
        batches, total = [], 0
        for packet in timed_packets(recording, timing, first, first + MAX_FRAMES):
            if isinstance(packet, np.ndarray):
                batches.append(packet)
                total += len(packet)
            elif isinstance(packet, Frame):
                if packet.size != recording.info.size:
                    raise EvliveError("the frames are cropped; calibrate with the whole sensor")
                frames.append(timing.corrected_frame(packet))
                if total > MAX_EVENTS:
                    break
            elif isinstance(packet, Notice) and packet.breaks_time:
                break
        if not frames:
            raise EvliveError(f"the frames of {recording.info.label} are damaged there")
        origin = frames[0].timestamp_us
        events = join_events(batches)
        timing.correct_events(events, recording.info.size)
        events = events_between(events, origin, frames[-1].end_us)
        return cls(
            np.stack([grey(frame.image) for frame in frames]),
            np.array([frame.timestamp_us - origin for frame in frames]),
            np.array([frame.exposure_us for frame in frames]),
            events["timestamp"] - origin,
            events["y"].astype(np.int64) * recording.info.size[0] + events["x"],
            events["polarity"] > 0,
        )
