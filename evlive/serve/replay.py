"""A recording as a live source."""

from collections.abc import Iterator
from dataclasses import replace

from evlive.engine.timing.timing import Timing
from evlive.errors import Report
from evlive.export.imu import accelerometer_gain, with_gain
from evlive.pacing import paced
from evlive.packets import IMU, Frame, Notice, Packet, Readings
from evlive.playback import timed_packets
from evlive.recordings.recording import Recording


def replay(
    recording: Recording, numbers: range, timing: Timing, loop: bool, with_imu: bool, report: Report
) -> Iterator[Packet | None]:
    """Return the packets of these frames in real time. None says that the next is not yet due."""
    gain = accelerometer_gain(recording, report) if with_imu else 1

    def imu() -> Iterator[Readings]:
        for readings in recording.readings(numbers) if with_imu else ():
            if readings.records.dtype == IMU and len(readings.records):
                yield Readings(with_gain(readings.records, gain))

    def lap() -> Iterator[Packet]:
        return _with_imu(timed_packets(recording, timing, numbers.start, numbers.stop), imu())

    def laps() -> Iterator[Packet]:
        yield from lap()
        while loop:
            yield Notice("loop", "")
            for packet in lap():  # its damage has been reported
                yield replace(packet, text="") if isinstance(packet, Notice) else packet

    return paced(laps(), 1, recording.interval_us)


def _with_imu(packets: Iterator[Packet], imu: Iterator[Readings]) -> Iterator[Packet]:
    """Put before each frame the samples up to its end, as a tracker needs them."""
    records = next((each.records for each in imu), None)
    for packet in packets:
        while isinstance(packet, Frame) and records is not None:
            count = records["timestamp"].searchsorted(packet.end_us, "right")
            if count:
                yield Readings(records[:count])
            if len(records := records[count:]):
                break
            records = next((each.records for each in imu), None)
        yield packet
    if records is not None:
        yield Readings(records)
    yield from imu
