"""Time that only goes forward, for the formats that know no other."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from evlive.errors import Report
from evlive.export.imu import accelerometer_gain, check_imu_clock, with_gain
from evlive.packets import IMU, Array, Result
from evlive.recordings.recording import Recording


class Timeline:
    """It is the camera's clock until that is reset, and goes on from there without a gap."""

    def __init__(self, recording: Recording, numbers: range) -> None:
        self._recording = recording
        self._numbers = numbers
        stamps_us = recording.frames["first_us"][numbers.start : numbers.stop]
        positions_us = recording.positions_us[numbers.start : numbers.stop]
        self.longest_step_us = int(np.diff(positions_us).max(initial=0))
        self.span_us = int(positions_us[-1] - positions_us[0])
        self._shifts_us = max(stamps_us[0], 0) + positions_us - positions_us[0] - stamps_us
        self._last_us = -1

    @property
    def is_shifted(self) -> bool:
        return bool(self._shifts_us.any())

    def placed(self, result: Result) -> Result:
        """Takes the results in their order."""
        shift_us = int(self._shifts_us[result.original.number - self._numbers.start])
        self._last_us = max(result.time_us + shift_us, self._last_us + 1)
        return replace(result, time_us=self._last_us)

    def imu_batches(self, report: Report, known_shift_us: int = 0) -> Iterator[Array]:
        check_imu_clock(self._recording, known_shift_us, report)
        gain = accelerometer_gain(self._recording, report)
        resets = np.flatnonzero(np.diff(self._shifts_us)) + 1
        for first, stop in pairwise([0, *resets.tolist(), len(self._numbers)]):
            for readings in self._recording.readings(self._numbers[first:stop], report):
                if readings.records.dtype == IMU:
                    batch = with_gain(readings.records, gain)
                    batch["timestamp"] += self._shifts_us[first]
                    yield batch
