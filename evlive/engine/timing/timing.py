"""What is known of how a stream's events line up with its frames, and the corrections by it."""

from dataclasses import dataclass, replace
from typing import Self, get_args

from evlive.calibration_files.sensor import SensorCalibration
from evlive.config import Config
from evlive.config import Flip as Flip
from evlive.engine.sensor.contrast import USUAL_CONTRAST, Contrast
from evlive.packets import Array, Frame, Size, events_inside

FLIPS: tuple[Flip, ...] = get_args(Flip)
ALIGNMENT = "exposure_us", "offset_us", "inverted", "flip"


@dataclass(frozen=True)
class Timing:
    """How events map to frames in time, place and brightness. What is None is measured."""

    exposure_us: int | None = None  # 0 leaves each frame its own
    offset_us: int | None = None  # how late the events are
    inverted: bool | None = None
    flip: Flip | None = None  # the axes along which the events are mirrored
    withheld: bool = False  # the networks get no events
    stamped_at_start: bool = False  # said of frames that state no exposure; else at the middle
    exposure_is_measured: bool = False
    # The rest shapes only what the methods see. Exported events are left as they are.
    lag_us: int = 0  # by which the pixels are slower than usual
    jitter_us: int = 0  # how far each frame's stamp may be off on its own
    shift: tuple[int, int] = (0, 0)  # x and y of the events, less those of the frames
    contrast: Contrast | None = None
    assumed_contrast: Contrast = USUAL_CONTRAST  # where the fit starts, and what stands without it

    @classmethod
    def stated(cls, config: Config, sensor: SensorCalibration | None = None) -> Self:
        """Return what the user states, which wins over a sensor file."""
        calibrated_offset_us = sensor.offset_us if sensor else None
        on, off = (sensor.on_threshold, sensor.off_threshold) if sensor else (None, None)
        exposure_ms, offset_ms = config.exposure, config.event_offset
        return cls(
            None if exposure_ms is None else round(exposure_ms * 1000),
            calibrated_offset_us if offset_ms is None else round(offset_ms * 1000),
            None if config.polarity is None else config.polarity == "inverted",
            config.event_flip,
            contrast=Contrast(*config.contrast) if config.contrast else None,
            assumed_contrast=Contrast(on, off) if on and off else USUAL_CONTRAST,
        )

    @property
    def is_aligned(self) -> bool:
        """Whether all but the contrast is known."""
        return all(getattr(self, name) is not None for name in ALIGNMENT)

    @property
    def is_settled(self) -> bool:
        return self.withheld or (self.is_aligned and self.contrast is not None)

    @property
    def delay_us(self) -> int:
        """By how much a window's events are moved to earlier times."""
        return (self.offset_us or 0) + self.lag_us

    @property
    def contrast_in_use(self) -> Contrast:
        return self.contrast or self.assumed_contrast

    @property
    def lateness(self) -> str:
        offset_ms = (self.offset_us or 0) / 1000
        return f"{abs(offset_ms):.10g} ms {'early' if offset_ms < 0 else 'late'}"

    @property
    def mirrored_axes(self) -> str:
        return " and ".join(axis for axis in "xy" if axis in (self.flip or ""))

    def filled_from(self, other: "Timing") -> Self:
        """Take from another what this one leaves open."""
        taken = {name for name in (*ALIGNMENT, "contrast") if getattr(self, name) is None}
        if "exposure_us" in taken:
            taken.add("exposure_is_measured")
        if "offset_us" in taken and not self.stamped_at_start:
            taken.add("stamped_at_start")
        if "offset_us" in taken:
            taken |= {"lag_us", "jitter_us"}
        if "flip" in taken:
            taken.add("shift")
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

    def aligned_events(self, events: Array, sensor: Size) -> Array:
        """Apply every correction, in place. A shift leaves out what it moves off the sensor."""
        self.correct_events(events, sensor)
        if self.lag_us:
            events["timestamp"] -= self.lag_us
        if self.shift == (0, 0):
            return events
        return events_inside(events, self.shift, sensor)

    def describe(self) -> list[str]:
        """Return a few words for each correction, and none where the stream is taken as it is."""
        phrases = {
            "events withheld": self.withheld,
            f"exposure {(self.exposure_us or 0) / 1000:.4g} ms": self.exposure_us,
            "frames stamped at the start": self.stamped_at_start,
            f"events {self.lateness}": self.offset_us,
            "polarity inverted": self.inverted,
            f"events mirrored in {self.mirrored_axes}": self.mirrored_axes,
            "events moved by {:+}, {:+} pixels".format(*self.shift): any(self.shift),
            "each frame lined up on its own": self.jitter_us,
        }
        return [phrase for phrase, holds in phrases.items() if holds]


AS_GIVEN = Timing(0, 0, False, "none")


@dataclass(frozen=True)
class TimedFrame(Frame):
    """A frame that brings along what was measured over its whole recording."""

    timing: Timing = AS_GIVEN
