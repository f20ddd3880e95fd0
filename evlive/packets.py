"""What flows into the engine, and out of it. Time is int64 microseconds on the camera's clock."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from evlive.calibration_files.lens import Lens

Array = NDArray[Any]
Size = tuple[int, int]  # width, height

# The record layout of AEDAT 4 and of dv-processing, so that neither needs converting.
EVENT = np.dtype(
    {
        "names": ["timestamp", "x", "y", "polarity"],
        "formats": ["<i8", "<i2", "<i2", "i1"],
        "offsets": [0, 8, 10, 12],
        "itemsize": 16,
    }
)
# NumPy copies padded records field by field; as opaque blocks they move ten times as fast.
EVENT_BLOCK = np.dtype("V16")
NO_EVENTS = np.zeros(0, EVENT)
IMU_VALUES = (
    "temperature",
    *(part + axis for part in ("accelerometer", "gyroscope", "magnetometer") for axis in "XYZ"),
)
IMU = np.dtype([("timestamp", "<i8"), *((name, "<f4") for name in IMU_VALUES)])
TRIGGER = np.dtype([("timestamp", "<i8"), ("type", "i1")])


@dataclass(frozen=True)
class Frame:
    """An APS frame, grey (H, W) or BGR (H, W, 3). Its timestamp is the start of the exposure."""

    image: Array
    timestamp_us: int
    exposure_us: int = 0
    position: tuple[int, int] = (0, 0)  # of a cropped frame's corner on the sensor
    number: int = 0  # its place in a recording
    arrived_at: float | None = field(default=None, compare=False)  # captured, by time.monotonic()

    @property
    def middle_us(self) -> int:
        return self.timestamp_us + self.exposure_us // 2

    @property
    def end_us(self) -> int:
        return self.timestamp_us + self.exposure_us

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]

    def fits_on(self, sensor: Size) -> bool:
        spans = zip(self.position, self.size, sensor, strict=True)
        return all(0 <= at <= side - own for at, own, side in spans)


@dataclass(frozen=True)
class Readings:
    """IMU samples or triggers, as records of dtype IMU or TRIGGER."""

    records: Array


@dataclass(frozen=True)
class Imu:
    """IMU samples in the units that robots use, with a row for each."""

    times_us: Array
    angular_velocity: Array  # rad/s
    acceleration: Array  # m/s², with gravity


@dataclass(frozen=True)
class Deadline:
    """The frames given so far wait no longer for events; or only those up to a mid-exposure."""

    until_us: int | None = None

    def covers(self, frame: Frame) -> bool:
        return self.until_us is None or frame.middle_us <= self.until_us


@dataclass(frozen=True)
class Notice:
    """Something that happened to the stream, in words for the user."""

    kind: Literal[
        "damage", "unplugged", "reconnected", "clock reset", "stall", "gap", "loop", "note"
    ]
    text: str

    @property
    def breaks_time(self) -> bool:
        return self.kind in ("reconnected", "clock reset", "loop")


# A bare array is a batch of events: in time order, and all on the sensor.
Packet = Frame | Array | Readings | Deadline | Notice


@dataclass(frozen=True)
class Result:
    """A super-resolved picture. `image` is uint8, grey (H, W) or BGR (H, W, 3), yours to keep."""

    image: Array
    time_us: int  # the instant that it shows
    exposure_us: int
    original: Frame  # as measured; of a picture between two frames, the nearer one
    between: bool = False  # interpolated between two frames, not measured
    intrinsics: "Lens | None" = None  # of `image`, where the lens is known

    @property
    def timestamp_us(self) -> int:
        """The start of the exposure, whose middle is `time_us`."""
        return self.time_us - self.exposure_us // 2


def make_events(timestamp: ArrayLike, x: ArrayLike, y: ArrayLike, polarity: ArrayLike) -> Array:
    events = np.zeros(np.size(timestamp), EVENT)
    events["timestamp"], events["x"], events["y"], events["polarity"] = timestamp, x, y, polarity
    return events


def join_events(batches: Sequence[Array]) -> Array:
    return np.concatenate([batch.view(EVENT_BLOCK) for batch in (NO_EVENTS, *batches)]).view(EVENT)


def pick_events(events: Array, selection: Array) -> Array:
    return events.view(EVENT_BLOCK)[selection].view(EVENT)


def valid_events(events: Array, size: Size) -> Array:
    """Leave out events that are off the sensor, out of order or of no polarity."""
    if not len(events):
        return events
    times = events["timestamp"]
    x, y, polarity = events["x"].view("<u2"), events["y"].view("<u2"), events["polarity"].view("u1")
    in_order = not (times[1:] < times[:-1]).any()
    if in_order and x.max() < size[0] and y.max() < size[1] and polarity.max() < 2:
        return events
    keep = (x < size[0]) & (y < size[1]) & (polarity < 2)
    if not in_order:
        # A wild timestamp disagrees with both neighbours' order; dropping it first saves the rest.
        padded = np.concatenate([times[:1], times, times[-1:]])
        keep &= (padded[:-2] <= times) & (times <= padded[2:])
        keep &= times >= np.maximum.accumulate(np.where(keep, times, times.min()))
    return pick_events(events, keep)


def index_at(events: Array, time_us: float) -> int:
    """Return how many of the time-ordered events come before a time."""
    # np.searchsorted would first copy the strided column.
    return bisect_left(events["timestamp"], time_us)


def events_between(events: Array, start_us: float, end_us: float) -> Array:
    return events[index_at(events, start_us) : index_at(events, end_us)]


def events_inside(events: Array, corner: tuple[int, int], size: Size) -> Array:
    """Copy the events that lie in a rectangle, in its own coordinates."""
    (left, top), (width, height) = corner, size
    x, y = events["x"] - left, events["y"] - top
    inside = pick_events(events, (x >= 0) & (x < width) & (y >= 0) & (y < height))
    inside["x"] -= left
    inside["y"] -= top
    return inside
