"""Every frame of a recording, in order: what export, the API and evaluation iterate over."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from evlive.calibration_files.use import NO_CALIBRATION, Calibration
from evlive.engine.painters import Upscaler
from evlive.engine.windows import Window, WindowCutter, cut_windows
from evlive.errors import Report, quiet
from evlive.packets import Array, Frame, Notice, Packet
from evlive.recordings.recording import Recording

# Started this many frames early, a recurrent network gives what it would from the first frame.
WARM_UP_FRAMES = 24


@dataclass(frozen=True)
class Upscaled:
    """A super-resolved frame. `image` is uint8, grey (H, W) or BGR (H, W, 3), and yours to keep."""

    image: Array
    original: Frame

    @property
    def timestamp_us(self) -> int:
        """The start of the exposure; the image shows its middle."""
        return self.original.timestamp_us

    @property
    def exposure_us(self) -> int:
        return self.original.exposure_us


def upscale_recording(
    recording: Recording,
    upscaler: Upscaler,
    calibration: Calibration = NO_CALIBRATION,
    numbers: range | None = None,
    report: Report = quiet,
) -> Iterator[Upscaled]:
    numbers = numbers or range(len(recording.frames))
    size = recording.info.size
    for notice in recording.notices:
        report(f"{recording.info.label}: {notice.text}")
    upscaler.prepare(size, calibration.hot_pixels)
    packets = recording.packets(max(numbers.start - WARM_UP_FRAMES, 0), numbers.stop)
    cutter = WindowCutter(size, calibration.offset_us)
    windows = cut_windows(
        reported(packets, recording.info.label, report), upscaler.event_count(size), cutter
    )
    for window, image in upscaler.process_all(windows):
        if window.overflowed:
            report(
                f"{recording.info.label}: frame {window.frame.number} has more events than "
                "the buffer holds; the newest are used"
            )
        if window.frame.number in numbers:
            yield finished(window, image, calibration)


def finished(window: Window, image: Array, calibration: Calibration) -> Upscaled:
    return Upscaled(calibration.rectified(image, window.frame), window.frame)


def reported(packets: Iterable[Packet], label: str, report: Report) -> Iterator[Packet]:
    for packet in packets:
        if isinstance(packet, Notice):
            report(f"{label}: {packet.text}")
        yield packet
