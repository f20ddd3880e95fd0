"""What is known of a stream's timing, and how packets are corrected by it."""

from dataclasses import dataclass, replace

from evlive.packets import Array, Frame, join_events


@dataclass(frozen=True)
class Timing:
    """The options --exposure, --event-offset and --polarity. What is None is measured."""

    exposure_us: int | None = None  # 0 leaves each frame its own
    offset_us: int | None = None  # how late the events are
    inverted: bool | None = None
    withheld: bool = False  # the networks get no events

    def corrected_frame(self, frame: Frame) -> Frame:
        """A frame that states no exposure is stamped with its middle."""
        if not self.exposure_us:
            return frame
        start_us = frame.timestamp_us - (0 if frame.exposure_us else self.exposure_us // 2)
        return replace(frame, timestamp_us=start_us, exposure_us=self.exposure_us)

    def corrected_events(self, events: Array) -> Array:
        if not (self.offset_us or self.inverted):
            return events
        events = join_events([events])
        events["timestamp"] -= self.offset_us or 0
        events["polarity"] ^= bool(self.inverted)
        return events


AS_GIVEN = Timing(0, 0, False)
