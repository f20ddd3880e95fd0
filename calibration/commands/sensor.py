"""Thresholds, hot pixels, noise and time offset."""

import argparse
from typing import TYPE_CHECKING

from calibration.commands.measuring import add_measuring_options, measurement
from evlive.cli.options import source_config
from evlive.cli.running import not_negative, tell
from evlive.config import Section
from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.calibration_files.sensor import SensorCalibration

SHOWN = "on_threshold", "off_threshold", "offset_us", "background_hz", "frame_noise", "hot_pixels"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--start",
        type=not_negative,
        default=0,
        metavar="SECONDS",
        help="250 frames are used from here",
    )
    add_measuring_options(parser, 10, Section.TIMING)
    parser.set_defaults(command=_sensor)


def _sensor(options: argparse.Namespace) -> None:
    from calibration.pictures import sensor_picture
    from calibration.sensor import measure_sensor
    from evlive.engine.timing.timing import Timing

    if options.output.suffix.lower() != ".json":
        raise EvliveError(f"a sensor file is JSON; end {options.output} in .json")
    with measurement(options) as job:
        first = job.recording.frames_between(options.start).start
        known = Timing.stated(source_config(options, for_file=options.input is not None))
        fit = measure_sensor(job.recording, first, known, tell)
        _print_values(fit.calibration)
        job.save(fit.calibration.to_json(), sensor_picture(fit))


def _print_values(measured: "SensorCalibration") -> None:
    for name in SHOWN:
        value = getattr(measured, name)
        if value is None:
            value = f"unknown: {measured.unknown[name]}"
        print(f"{name:15}", len(value) if isinstance(value, tuple) else value)
