"""What is known of how a stream's events line up with its frames, and the corrections by it."""

from dataclasses import dataclass, replace
from typing import Self, get_args

from evlive.config import Config
from evlive.config import Flip as Flip
from evlive.engine.sensor.contrast import Contrast
from evlive.packets import Array, Frame, Size

FLIPS: tuple[Flip, ...] = get_args(Flip)
MEASURED = "exposure_us", "offset_us", "inverted", "flip"


@dataclass(frozen=True)
class Timing:
    """--exposure, --event-offset, --polarity and --event-flip. What is None is measured."""

    exposure_us: int | None = None  # 0 leaves each frame its own
    offset_us: int | None = None  # how late the events are
    inverted: bool | None = None
    flip: Flip | None = None  # the axes along which the events are mirrored
    withheld: bool = False  # the networks get no events
    stamped_at_start: bool = False  # said of frames that state no exposure; else at the middle
    exposure_is_measured: bool = False
    contrast: Contrast | None = None

    @classmethod
    def stated(cls, config: Config, calibrated_offset_us: int | None = None) -> Self:
        """Return what the user states, which wins over a sensor file's offset."""
        exposure_ms, offset_ms = config.exposure, config.event_offset
        return cls(
            None if exposure_ms is None else round(exposure_ms * 1000),
            calibrated_offset_us if offset_ms is None else round(offset_ms * 1000),
            None if config.polarity is None else config.polarity == "inverted",
            config.event_flip,
        )

    @property
    def is_settled(self) -> bool:
        return all(getattr(self, name) is not None for name in MEASURED)

    @property
    def lateness(self) -> str:
        offset_ms = (self.offset_us or 0) / 1000
        return f"{abs(offset_ms):.10g} ms {'early' if offset_ms < 0 else 'late'}"

    @property
    def mirrored_axes(self) -> str:
        return " and ".join(axis for axis in "xy" if axis in (self.flip or ""))

    def filled_from(self, other: "Timing") -> Self:
        """Take from another what this one leaves open."""
        taken = {name for name in (*MEASURED, "contrast") if getattr(self, name) is None}
        if "exposure_us" in taken:
            taken.add("exposure_is_measured")
        if "offset_us" in taken and not self.stamped_at_start:
            taken.add("stamped_at_start")
        withheld = self.withheld or (other.withheld and "offset_us" in taken)
        return replace(self, withheld=withheld, **{name: getattr(other, name) for name in taken})

    def corrected_frame(self, frame: Frame) -> Frame:
        if not self.exposure_us or (frame.exposure_us and self.exposure_is_measured):
            return frame
        at_start = frame.exposure_us or self.stamped_at_start
        start_us = frame.timestamp_us - (0 if at_start else self.exposure_us // 2)
        return replace(frame, timestamp_us=start_us, exposure_us=self.exposure_us)

    def published_frame(self, frame: Frame) -> Frame:
        """Results keep their frames' stamps: an estimate of the exposure does not move them."""
        keeps_stamp = self.exposure_is_measured and not self.stamped_at_start
        return frame if keeps_stamp else self.corrected_frame(frame)

    def correct_events(self, events: Array, sensor: Size) -> None:
        """Works in place."""
        if self.offset_us:
            events["timestamp"] -= self.offset_us
        if self.inverted:
            events["polarity"] ^= 1
        for axis, side in zip("xy", sensor, strict=True):
            if axis in (self.flip or ""):
                events[axis] = side - 1 - events[axis]

    def describe(self) -> list[str]:
        """Return a few words for each correction, and none where the stream is taken as it is."""
        phrases = {
            "events withheld": self.withheld,
            f"exposure {(self.exposure_us or 0) / 1000:.4g} ms": self.exposure_us,
            "frames stamped at the start": self.stamped_at_start,
            f"events {self.lateness}": self.offset_us,
            "polarity inverted": self.inverted,
            f"events mirrored in {self.mirrored_axes}": self.mirrored_axes,
        }
        return [phrase for phrase, holds in phrases.items() if holds]


AS_GIVEN = Timing(0, 0, False, "none")


@dataclass(frozen=True)
class TimedFrame(Frame):
    """A frame that brings along what was measured over its whole recording."""

    timing: Timing = AS_GIVEN
