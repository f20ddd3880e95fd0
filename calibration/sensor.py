"""Measures all that a recording can tell of a sensor, and says why it cannot tell the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibration.lag import Lag, measure_lag
from calibration.noise import find_hot_pixels, measure_noise, require_length
from calibration.take import SensorTake
from evlive.calibration_files.sensor import SensorCalibration
from evlive.engine.sensor.fit import ContrastFit, ExposurePair, fit_contrast
from evlive.engine.timing.timing import Timing
from evlive.errors import EvliveError, Report
from evlive.packets import Array
from evlive.recordings.recording import Recording
from evlive.sampled_timing import measure_timing

PAIRS, MIN_PAIRS = 32, 3


@dataclass(frozen=True)
class SensorFit:
    calibration: SensorCalibration
    thresholds: ContrastFit | None
    lag: Lag
    scene: Array


def measure_sensor(recording: Recording, first: int, known: Timing, report: Report) -> SensorFit:
    learner = measure_timing(recording, replace(known, contrast=None), report, PAIRS)
    lag = measure_lag(learner, known)
    take = SensorTake.read(recording, first, lag.timing)
    values: dict[str, Any] = {}
    unknown: dict[str, str] = {}

    @contextmanager
    def measuring(*names: str) -> Iterator[None]:
        try:
            yield
        except EvliveError as error:
            unknown.update({name: str(error) for name in names if name not in values})

    hot = np.zeros(take.images.shape[1:], bool)
    fit = None
    with measuring("hot_pixels"):
        hot = find_hot_pixels(take)
        values["hot_pixels"] = tuple((x, y) for y, x in np.argwhere(hot).tolist())
    with measuring("frame_noise", "background_hz"):
        rate, noise = measure_noise(take, hot)
        values["frame_noise"] = round(noise, 2)
        if not len(take.pixels):
            raise EvliveError("the recording has no events")
        values["background_hz"] = round(rate, 3)
    with measuring("offset_us"):
        require_length(take)
        values["offset_us"] = lag.sensor_offset_us(has_exposures=bool(take.exposures_us.any()))
    with measuring("on_threshold", "off_threshold"):
        require_length(take)
        if take.exposures_us.max() > 1.02 * take.exposures_us.min():
            raise EvliveError(
                "the exposure changes, which events do not see; record with a fixed --exposure"
            )
        fit = _fit_thresholds(learner.exposures)
        values |= {"on_threshold": fit.contrast.on, "off_threshold": fit.contrast.off}
    if not values:
        raise EvliveError(f"nothing can be measured: {next(iter(unknown.values()))}")
    calibration = SensorCalibration(
        recording.info.camera, recording.info.size, **values, unknown=unknown
    )
    return SensorFit(calibration, fit, lag, take.images[0])


def _fit_thresholds(pairs: Sequence[ExposurePair]) -> ContrastFit:
    if len(pairs) < MIN_PAIRS:
        raise EvliveError(
            "too little moves; film a textured scene for some seconds while moving the camera"
        )
    if not (fit := fit_contrast(pairs)):
        raise EvliveError(
            "events explain too little of what changes between frames; "
            "film a bright, textured scene with a short, fixed exposure"
        )
    return fit
