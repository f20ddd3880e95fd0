"""IMU samples in the units that robots use, handed out in step with the images."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from evlive.errors import Report
from evlive.packets import Array

STANDARD_GRAVITY = 9.80665

Sample = tuple[int, list[float]]  # microseconds; three rates in rad/s, three accelerations in m/s²


@dataclass
class ImuTally:
    count: int = 0
    first_us: int = 0
    last_us: int = -1  # neither ROS nor EuRoC has times below 0
    has_acceleration: bool = False


class ImuFeed:
    """Takes batches of dtype IMU. Only finite samples whose time goes forward come out."""

    def __init__(self, batches: Iterable[Array], report: Report) -> None:
        self.tally = ImuTally()
        self._report = report
        self._left_out = 0
        self._samples = (sample for batch in batches for sample in self._converted(batch))
        self._next = next(self._samples, None)

    def until(self, time_us: float) -> Iterator[Sample]:
        while self._next and self._next[0] <= time_us:
            yield self._next
            self._next = next(self._samples, None)

    def rest(self) -> Iterator[Sample]:
        yield from self.until(np.inf)
        if self._left_out:
            self._report(f"{self._left_out} IMU samples are out of order or no numbers; left out")
        if not self.tally.count:
            self._report("there are no IMU samples, so only the images are written")
        elif not self.tally.has_acceleration:
            self._report("the accelerometer reads zero throughout, as if it were switched off")

    def _converted(self, batch: Array) -> Iterator[Sample]:
        rates, accelerations = (
            np.column_stack([batch[part + axis] for axis in "XYZ"]).astype(float)
            for part in ("gyroscope", "accelerometer")
        )
        values = np.hstack([np.radians(rates), STANDARD_GRAVITY * accelerations])
        tally = self.tally
        times = batch["timestamp"]
        latest_before = np.maximum.accumulate(np.append(tally.last_us, times))[:-1]
        keep = (times > latest_before) & np.isfinite(values).all(axis=1)
        kept_us = times[keep].tolist()
        self._left_out += len(times) - len(kept_us)
        if kept_us:
            tally.first_us = tally.first_us if tally.count else kept_us[0]
            tally.last_us = kept_us[-1]
            tally.count += len(kept_us)
            tally.has_acceleration |= bool(accelerations[keep].any())
        return zip(kept_us, values[keep].tolist(), strict=True)
