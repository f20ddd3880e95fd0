"""What was measured of one camera's pixels, which a sensor file holds, and of its IMU."""

import json
import math
from dataclasses import asdict, astuple, dataclass, field
from pathlib import Path
from typing import Any

from evlive.config import MAX_THRESHOLD, MIN_THRESHOLD
from evlive.errors import EvliveError
from evlive.typed import parse

FORMAT, FORMAT_VERSION = "evlive-sensor", 1
MAX_OFFSET_US = 10_000


@dataclass(frozen=True)
class SensorCalibration:
    """A value is None where the recording could not tell, and `unknown` says why."""

    camera: str
    size: tuple[int, int]
    on_threshold: float | None = None  # natural-log units
    off_threshold: float | None = None
    offset_us: int | None = None  # how much later than the frames the events are
    background_hz: float | None = None  # per pixel
    frame_noise: float | None = None  # grey levels
    hot_pixels: tuple[tuple[int, int], ...] | None = None  # x, y
    unknown: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not all(
            0 <= x < self.size[0] and 0 <= y < self.size[1] for x, y in self.hot_pixels or ()
        ):
            raise ValueError("a hot pixel is off the sensor")
        if abs(self.offset_us or 0) > MAX_OFFSET_US:
            raise ValueError(f"offset_us must be within {MAX_OFFSET_US}")
        if not all(
            each is None or MIN_THRESHOLD <= each <= MAX_THRESHOLD
            for each in (self.on_threshold, self.off_threshold)
        ):
            raise ValueError(f"thresholds must be between {MIN_THRESHOLD} and {MAX_THRESHOLD:g}")
        if not all(0 <= (each or 0) <= 100 for each in (self.background_hz, self.frame_noise)):
            raise ValueError("background_hz and frame_noise must be between 0 and 100")

    def to_json(self) -> str:
        rows = {"format": FORMAT, "format_version": FORMAT_VERSION} | asdict(self)
        return (
            "{\n"
            + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in rows.items())
            + "\n}\n"
        )

    def simulator_settings(self) -> dict[str, float]:
        """Return the fields of a SensorProfile that were measured."""
        settings = {
            "on_threshold": self.on_threshold,
            "off_threshold": self.off_threshold,
            "background_hz": self.background_hz,
            "read_noise": self.frame_noise,
        }
        if self.hot_pixels is not None:
            settings["hot_fraction"] = min(
                len(self.hot_pixels) / (self.size[0] * self.size[1]), 0.1
            )
        return {name: value for name, value in settings.items() if value is not None}


@dataclass(frozen=True)
class ImuNoise:
    """In continuous time, and under the names that Kalibr and EuRoC share."""

    gyroscope_noise_density: float  # rad/s/sqrt(Hz)
    gyroscope_random_walk: float  # rad/s²/sqrt(Hz)
    accelerometer_noise_density: float  # m/s²/sqrt(Hz)
    accelerometer_random_walk: float  # m/s³/sqrt(Hz)

    def __post_init__(self) -> None:
        if not all(0 <= each < math.inf for each in astuple(self)):
            raise ValueError("the noise figures must be finite and not negative")


def is_sensor_file(path: Path) -> bool:
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(4 << 20)


def read_sensor(path: Path) -> SensorCalibration:
    try:
        table = parse(dict[str, Any], json.loads(path.read_bytes()))
        if table.pop("format", None) != FORMAT:
            raise ValueError("it is not one; make it with evlive-calibrate sensor")
        if parse(int, table.pop("format_version", None), "format_version") > FORMAT_VERSION:
            raise ValueError("it is from a newer evlive; upgrade")
        return parse(SensorCalibration, table)
    except ValueError as error:
        raise EvliveError(f"the sensor file {path} cannot be used: {error}") from error
