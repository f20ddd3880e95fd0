"""IMU samples in the units that robots use, handed out in step with the images."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from evlive.errors import Report
from evlive.packets import IMU, Array, Imu
from evlive.recordings.recording import Recording
from evlive.recordings.units import STANDARD_GRAVITY

Sample = tuple[int, list[float]]  # microseconds; three rates in rad/s, three accelerations in m/s²

ACCELEROMETER = [f"accelerometer{axis}" for axis in "XYZ"]
GYROSCOPE = [f"gyroscope{axis}" for axis in "XYZ"]
PLAUSIBLE_G = 0.6, 2.5  # the median over a whole recording, even of a racing drone
PROBED_FRAMES, PROBED_BATCHES = 16, 8
# A hole is longer than both, since a USB driver's bursts of samples are none.
HOLE_STEPS, HOLE_US = 4, 10_000
REPORTED_SHORTFALL_US = 100_000


class ImuFeed:
    """Takes batches of dtype IMU. Only finite samples whose time goes forward come out."""

    def __init__(self, read: Callable[[Report], Iterable[Array]], report: Report) -> None:
        self._report = report
        self._messages: list[str] = []  # all that is said of the IMU comes together, at the end
        batches = read(self._messages.append)
        self._left_out = 0
        self._last_us = -1  # neither ROS nor EuRoC has times below 0
        self._steps_us: Counter[int] = Counter()
        self._samples = (sample for batch in batches for sample in self._converted(batch))
        self.next = next(self._samples, None)

    def until(self, time_us: float) -> Iterator[Sample]:
        while self.next and self.next[0] <= time_us:
            yield self.next
            self.next = next(self._samples, None)

    def rest(self) -> Iterator[Sample]:
        yield from self.until(np.inf)
        for message in self._messages:
            self._report(message)
        if self._left_out:
            self._report(f"{self._left_out} IMU samples are out of order or no numbers; left out")
        if holes := self._steps_us - self._regular_steps_us():
            self._report(
                f"the IMU has {holes.total()} hole{'s' * (holes.total() > 1)} without samples, "
                f"of up to {max(holes) / 1000:.0f} ms; a tracker may fail there"
            )

    @property
    def usual_step_us(self) -> float:
        """The mean step between the samples so far, without the holes."""
        steps = self._regular_steps_us()
        return sum(step * count for step, count in steps.items()) / max(steps.total(), 1)

    def _regular_steps_us(self) -> Counter[int]:
        if not self._steps_us:
            return Counter()
        steps, counts = np.transpose(sorted(self._steps_us.items()))
        median = steps[counts.cumsum().searchsorted(counts.sum() / 2)]
        longest = max(HOLE_STEPS * median, HOLE_US)
        return Counter({step: count for step, count in self._steps_us.items() if step <= longest})

    def _converted(self, batch: Array) -> Iterator[Sample]:
        imu = in_si_units(batch)
        times, values = imu.times_us, np.hstack([imu.angular_velocity, imu.acceleration])
        latest_before = np.maximum.accumulate(np.append(self._last_us, times))[:-1]
        keep = (times > latest_before) & np.isfinite(values).all(axis=1)
        kept_us = times[keep].tolist()
        self._left_out += len(times) - len(kept_us)
        if kept_us:
            before = [self._last_us] if self._last_us >= 0 else []
            self._steps_us.update(np.diff(before + kept_us).tolist())
            self._last_us = kept_us[-1]
        return zip(kept_us, values[keep].tolist(), strict=True)


def in_si_units(records: Array) -> Imu:
    rates, accelerations = _columns(records, GYROSCOPE), _columns(records, ACCELEROMETER)
    return Imu(records["timestamp"].copy(), np.radians(rates), STANDARD_GRAVITY * accelerations)


def check_imu_clock(recording: Recording, shift_us: int, report: Report) -> None:
    """Say if the IMU's samples, less their known shift, do not span the frames, and why."""
    stream = recording.streams.imu
    if stream is None or not len(entries := recording.reader.entries_of(stream)):
        report("there are no IMU samples, so only the images are written")
        return
    frames_us = recording.frames["first_us"]
    start_us, end_us = int(frames_us.min()), int(frames_us.max())
    first_us = int(entries["first_us"].min()) - shift_us
    last_us = int(entries["last_us"].max()) - shift_us
    if last_us < start_us - recording.interval_us or first_us > end_us + recording.interval_us:
        report(
            f"the IMU is on another clock: it starts {abs(first_us - start_us) / 1e6:,.3f} s "
            f"{'after' if first_us > start_us else 'before'} the frames, and never overlaps them"
        )
    elif max(first_us - start_us, end_us - last_us) > REPORTED_SHORTFALL_US:
        covered = (np.clip([first_us, last_us], start_us, end_us) - start_us) / 1e6
        report(
            f"the IMU covers only {covered[0]:.2f} to {covered[1]:.2f} s "
            f"of the frames' {(end_us - start_us) / 1e6:.2f} s"
        )


def accelerometer_gain(recording: Recording, report: Report) -> float:
    """Return what makes gravity read 1 g, where the file has g for m/s² or the reverse.

    It is judged across the whole recording, since any part of it may be a free fall.
    """
    numbers = np.unique(np.linspace(0, recording.frame_count - 1, PROBED_FRAMES).astype(int))
    probes = [
        _columns(readings.records, ACCELEROMETER)
        for number in numbers.tolist()
        for readings in islice(recording.readings(range(number, number + 1)), PROBED_BATCHES)
        if readings.records.dtype == IMU
    ]
    lengths = np.linalg.norm(np.concatenate([np.zeros((0, 3)), *probes]), axis=1)
    if not len(lengths := lengths[np.isfinite(lengths)]):
        return 1
    gravity = float(np.median(lengths))
    low, high = PLAUSIBLE_G
    for gain, unit in (
        (STANDARD_GRAVITY, "g in place of m/s²"),
        (1 / STANDARD_GRAVITY, "m/s² for g"),
    ):
        if low <= gain * gravity <= high:
            report(
                f"the IMU's accelerometer was saved in {unit}, and is converted; "
                "check the gyroscope's unit too"
            )
            return gain
    if not gravity:
        report("the accelerometer reads zero throughout, as if it were switched off")
    elif not low <= gravity <= high:
        report(
            f"the IMU's accelerometer reads {STANDARD_GRAVITY * gravity:.3g} m/s², "
            "where gravity gives 9.8; check its unit and range"
        )
    return 1


def with_gain(records: Array, gain: float) -> Array:
    """Return a copy of IMU records with the accelerations multiplied."""
    records = records.copy()
    for name in ACCELEROMETER:
        records[name] *= gain
    return records


def _columns(records: Array, names: list[str]) -> Array:
    return np.column_stack([records[name] for name in names]).astype(float)
