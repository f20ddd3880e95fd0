"""Camera settings, and the profiles that they are saved in."""

import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from evlive.errors import EvliveError
from evlive.files import write_file
from evlive.typed import parse

PROFILE_VERSION = 1
FILTER_UNIT_MS = 0.25
# The ranges of the camera's registers.
LIMITS_MS = {
    "exposure_ms": (0.001, 4194.0),
    "frame_interval_ms": (0.0, 8388.0),
    "activity_filter_ms": (0.0, 4095 * FILTER_UNIT_MS),
    "refractory_filter_ms": (0.0, 4095 * FILTER_UNIT_MS),
}
MAX_COARSE, MAX_FINE = 7, 255


@dataclass(frozen=True)
class CameraSettings:
    """None leaves a setting as it is.

    A filter of 0 is off, and a frame interval of 0 is as fast as the exposure allows. Setting an
    exposure ends auto-exposure.
    """

    exposure_ms: float | None = None
    auto_exposure: bool | None = None
    frame_interval_ms: float | None = None
    activity_filter_ms: float | None = None
    refractory_filter_ms: float | None = None
    biases: dict[str, tuple[int, int]] = field(default_factory=dict)  # name -> coarse, fine

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS_MS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise EvliveError(f"{name} must be between {low:g} and {high:g}, not {value:g}")
        if self.auto_exposure and self.exposure_ms is not None:
            raise EvliveError("choose either an exposure or auto-exposure, not both")
        for name, (coarse, fine) in self.biases.items():
            if not (name.isascii() and name.isalnum()):
                raise EvliveError(f"{name!r} is not the name of a bias, such as On, Off or Diff")
            if not (0 <= coarse <= MAX_COARSE and 0 <= fine <= MAX_FINE):
                raise EvliveError(
                    f"bias {name} needs a coarse value of 0 to {MAX_COARSE} and a fine one "
                    f"of 0 to {MAX_FINE}"
                )

    def given(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value is not None and value != {}}

    def updated(self, changes: "CameraSettings") -> "CameraSettings":
        values: dict[str, Any] = changes.given() | {"biases": self.biases | changes.biases}
        if changes.exposure_ms is not None:
            values["auto_exposure"] = False
        elif changes.auto_exposure:
            values["exposure_ms"] = None
        return replace(self, **values)

    @classmethod
    def load(cls, path: Path) -> "CameraSettings":
        try:
            table = tomllib.loads(path.read_text("utf-8-sig"))
            if not table:
                raise ValueError("it holds no settings")
            if parse(int, table.pop("format_version", 1), "format_version") > PROFILE_VERSION:
                raise ValueError("it is from a newer evlive; upgrade")
            return parse(cls, table)
        except (ValueError, EvliveError) as error:
            raise EvliveError(f"the profile {path} cannot be used: {error}") from error

    def save(self, path: Path, overwrite: bool = False) -> None:
        values: dict[str, Any] = {"format_version": PROFILE_VERSION} | self.given()
        values |= {f"biases.{name}": list(pair) for name, pair in values.pop("biases", {}).items()}
        lines = [f"{name} = {str(value).lower()}\n" for name, value in values.items()]
        write_file(path, "".join(lines), overwrite)
