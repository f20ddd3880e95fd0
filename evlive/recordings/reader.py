"""What every format offers: its streams, a table of its packets, and any one of them."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from evlive.calibration_files.lens import Lens
from evlive.packets import IMU, Array, Frame, Readings, Size, join_events

# The kinds of stream, by their AEDAT 4 codes, and their usual names.
EVENTS, FRAMES, IMUS, TRIGGERS = "EVTS", "FRME", "IMUS", "TRIG"
KINDS = {EVENTS: "events", FRAMES: "frames", IMUS: "imu", TRIGGERS: "triggers"}
# A bag's topics that have no packets of their own, but end up in the frames and in the lenses.
EXPOSURES, LENSES = "exposures", "calibration"
MODEL_KEY = "evliveModel"  # the note that marks a stream of super-resolved frames
MAX_SENSOR_SIDE = 2048
MAX_HEADER_BYTES = 4 << 20
MAX_EXPOSURE_US = 60_000_000
MAX_TIME_US = 1 << 60  # so that differences never overflow

# One row for each packet, in the file's order. A packet is one frame, or a batch of events or
# readings; the times are of its first and last. The other fields mean what its reader likes.
ENTRY = np.dtype(
    [
        ("stream", "<i4"),
        ("part", "<i4"),  # which file, of a recording in several
        ("offset", "<i8"),
        ("size", "<i8"),
        ("detail", "<i8"),
        ("count", "<i8"),
        ("first_us", "<i8"),
        ("last_us", "<i8"),
    ]
)

Content = Frame | Array | Readings


@dataclass(frozen=True)
class Stream:
    id: int
    kind: str  # one of KINDS, or the file's own word for what evlive does not read
    name: str
    camera: str
    size: Size | None = None
    notes: dict[str, tuple[str, str]] = field(default_factory=dict)  # AEDAT 4's key -> type, text
    writer: str = "evlive"
    bits: int | None = None  # how many of a pixel's 16 are used, where the format says
    bayer: str | None = None  # the colour filter over raw frames, where the file says
    layout: str = ""  # what its reader must remember to decode it
    stamped_at_start: bool = False  # of frames that state no exposure; else at its middle
    clock_rate: float = 1  # of frames, against their events' clock, where the file shows it
    # Where that was corrected: a time in the file, what it becomes, and the rate that is undone.
    retiming: tuple[int, int, float] | None = None


@dataclass
class Contents:
    streams: dict[int, Stream]
    entries: Array
    damage: list[str] = field(default_factory=list)
    lenses: dict[str, Lens] = field(default_factory=dict)  # by camera
    compression: str = "NONE"
    notes: list[str] = field(default_factory=list)  # what the reader had to assume


class Reader(ABC):
    """The only code that knows a format. Safe to share between threads.

    It applies what the format defines (units, the origin, where an exposure starts), and leaves
    checks of order and range to `Recording`.
    """

    format: str  # for people
    path: Path  # the file or folder that is the recording
    files: Sequence[Path]  # those that the contents were read from
    contents: Contents

    @abstractmethod
    def content(self, entry: np.void) -> Content:
        """Raises DamageError. A frame may have any type of number, or be a raw mosaic."""

    @cached_property
    def resources(self) -> ExitStack:
        """What is closed with the reader, or with its remains if opening it fails."""
        resources = ExitStack()
        weakref.finalize(self, resources.close)
        return resources

    def close(self) -> None:
        self.resources.close()

    def image_files(self) -> Sequence[Path]:
        """Return the files on which the frames' pixels depend."""
        return self.files

    def joined_events(self, entries: Array) -> Array:
        """Read several small packets at once. Raises DamageError."""
        return join_events([records_of(self.content(entry)) for entry in entries])

    def place(self, entry: np.void) -> str:
        """Say where a packet is, in a message."""
        return f"byte {entry['offset']}"

    def entries_of(self, stream: Stream) -> Array:
        entries = self.contents.entries
        return entries[(entries["stream"] == stream.id) & (entries["count"] > 0)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def kind_of(content: Content) -> str:
    if isinstance(content, Readings):
        return IMUS if content.records.dtype == IMU else TRIGGERS
    return FRAMES if isinstance(content, Frame) else EVENTS


def records_of(content: Content) -> Array:
    assert not isinstance(content, Frame)
    return content.records if isinstance(content, Readings) else content


def upside_down(content: Content, height: int) -> Content:
    """Turn what counts y from the bottom of the sensor into what counts it from the top."""
    if isinstance(content, Frame):
        x, y = content.position
        return replace(
            content, image=content.image[::-1], position=(x, height - content.size[1] - y)
        )
    if isinstance(content, Readings):
        return content
    events = join_events([content])
    events["y"] = height - 1 - events["y"].astype(np.int32)
    return events


def extent(content: Content) -> tuple[int, int, int]:
    """Return the number of elements, and the first and last timestamp."""
    if isinstance(content, Frame):
        return 1, content.timestamp_us, content.timestamp_us
    times = records_of(content)["timestamp"]
    if not len(times):
        return 0, 0, 0
    first, last = (min(max(int(each), -MAX_TIME_US), MAX_TIME_US) for each in times[[0, -1]])
    return len(times), first, last
