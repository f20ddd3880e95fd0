"""Record raw frames, events, IMU and triggers to an .aedat4 file."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli.options import add_source_options, camera_settings, config_of
from evlive.cli.running import positive, tell

if TYPE_CHECKING:
    from evlive.cameras.base import LiveSource


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the .aedat4 file to write"
    )
    parser.add_argument(
        "--duration",
        type=positive,
        metavar="SECONDS",
        help="stop after this long (default: at Ctrl-C)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_source_options(parser)
    parser.set_defaults(command=_record)


def _record(options: argparse.Namespace) -> None:
    with open_for_recording(options) as camera:
        record_with_progress(camera, options.output, options.duration, options.overwrite)


def open_for_recording(options: argparse.Namespace) -> "LiveSource":
    from evlive.cameras.choice import open_camera

    return open_camera(config_of(options).camera, camera_settings(options), tell)


def record_with_progress(
    camera: "LiveSource", path: Path, seconds: float | None, overwrite: bool = False
) -> None:
    from tqdm import tqdm

    from evlive.cameras.live import record
    from evlive.cameras.recorder import Recorder

    with tqdm(unit="B", unit_scale=True, disable=None, leave=False) as bar:
        recorder = Recorder(path, camera.info, overwrite)
        summary = record(
            camera, recorder, seconds, tell, lambda: bar.update(recorder.bytes_written - bar.n)
        )
    tell(summary)
