"""Measures all that a recording can tell of a sensor, and says why it cannot tell the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from calibration.noise import find_hot_pixels, measure_noise, require_length
from calibration.take import Take
from calibration.thresholds import OffsetSearch, Ramps, ThresholdFit, fit_thresholds
from evlive.calibration_files.sensor import SensorCalibration
from evlive.errors import EvliveError
from evlive.source import SourceInfo


@dataclass(frozen=True)
class SensorFit:
    calibration: SensorCalibration
    thresholds: ThresholdFit | None
    search: OffsetSearch | None


def measure_sensor(take: Take, source: SourceInfo) -> SensorFit:
    values: dict[str, Any] = {}
    unknown: dict[str, str] = {}

    @contextmanager
    def measuring(*names: str) -> Iterator[None]:
        try:
            yield
        except EvliveError as error:
            unknown.update({name: str(error) for name in names if name not in values})

    hot, fit, search = np.zeros(take.images.shape[1:], bool), None, None
    with measuring("hot_pixels"):
        hot = find_hot_pixels(take)
        values["hot_pixels"] = tuple((x, y) for y, x in np.argwhere(hot).tolist())
    with measuring("frame_noise", "background_hz"):
        rate, noise = measure_noise(take, hot)
        values["frame_noise"] = round(noise, 2)
        if not len(take.pixels):
            raise EvliveError("the recording has no events")
        values["background_hz"] = round(rate, 3)
    with measuring("on_threshold", "off_threshold", "offset_us"):
        require_length(take)
        if take.exposures_us.max() > 1.02 * take.exposures_us.min():
            raise EvliveError(
                "the exposure changes, which events do not see; record with a fixed --exposure"
            )
        fit, search = fit_thresholds(Ramps(take, hot))
        values |= {"on_threshold": round(fit.on, 4), "off_threshold": round(fit.off, 4)}
        if search.best_us is None or not take.exposures_us.any():
            raise EvliveError(
                "it needs brisk motion, frames with a known exposure, and an offset under 10 ms"
            )
        values["offset_us"] = search.best_us
    if not values:
        raise EvliveError(f"nothing can be measured: {next(iter(unknown.values()))}")
    return SensorFit(
        SensorCalibration(source.camera, source.size, **values, unknown=unknown), fit, search
    )
