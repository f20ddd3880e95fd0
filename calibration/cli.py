"""`evlive-calibrate`."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli.options import add_camera_options, camera_settings
from evlive.cli.record import open_for_recording, record_with_progress
from evlive.cli.running import Parser, not_negative, positive, printable, resolution, run, tell
from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.calibration_files.lens import Lens
    from evlive.recordings.recording import Recording

FORMAT_OF_SUFFIX = {".json": "dv", ".yaml": "ros", ".yml": "ros", ".txt": "colmap"}
FORMAT_NAMES = "dv", "ros", "kalibr", "opencv", "colmap"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="evlive-calibrate", description="Measure a camera's lens and sensor.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    lens = commands.add_parser("lens", help="intrinsics and distortion, from frames of a board")
    board = lens.add_mutually_exclusive_group(required=True)
    board.add_argument("--chessboard", type=resolution, metavar="9x6", help="inner corners")
    board.add_argument("--charuco", type=resolution, metavar="7x5", help="squares")
    lens.add_argument(
        "--dictionary", default="4X4_50", help="of the ChArUco markers (default: 4X4_50)"
    )
    lens.add_argument(
        "--marker",
        type=positive,
        default=0.75,
        metavar="RATIO",
        help="a marker's side over a square's (default: 0.75)",
    )
    lens.add_argument(
        "--distortion", choices=("radial-tangential", "equidistant"), default="radial-tangential"
    )
    sensor = commands.add_parser("sensor", help="thresholds, hot pixels, noise and time offset")
    sensor.add_argument(
        "--start",
        type=not_negative,
        default=0,
        metavar="SECONDS",
        help="250 frames are used from here",
    )
    convert = commands.add_parser(
        "convert", help="between DV's, ROS's, Kalibr's and OpenCV's formats"
    )
    convert.add_argument("input", type=Path, metavar="IN")
    convert.add_argument(
        "--scale", type=positive, default=1, help="give the intrinsics of images this much larger"
    )
    convert.add_argument("--camera", help="which of the file's cameras")
    for each, command, seconds in (lens, _lens, 30), (sensor, _sensor, 10), (convert, _convert, 0):
        each.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
        each.add_argument("--overwrite", action="store_true")
        each.set_defaults(command=command)
        if each is not sensor:
            each.add_argument(
                "--format",
                choices=FORMAT_NAMES,
                help="default: dv for .json, ros for .yaml, colmap for .txt",
            )
        if each is not convert:
            each.add_argument(
                "input", type=Path, nargs="?", metavar="REC", help="without it, --camera is filmed"
            )
            each.add_argument(
                "--duration",
                type=positive,
                default=seconds,
                metavar="SECONDS",
                help=f"to film a camera for (default: {seconds})",
            )
            add_camera_options(each)
    return run(parser, arguments)


def _picture_path(options: argparse.Namespace) -> Path:
    return options.output.with_name(options.output.stem + ".png")


def _make_room(options: argparse.Namespace, *paths: Path) -> None:
    for path in paths:
        if (
            path.exists()
            and options.input
            and options.input.exists()
            and path.samefile(options.input)
        ):
            raise EvliveError(f"{path} is the input, and is never replaced; choose another output")
        if path.exists() and not options.overwrite:
            raise EvliveError(f"{path} exists; choose another output, or pass --overwrite")
        path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def _recording(options: argparse.Namespace) -> Iterator["Recording"]:
    """A camera is first recorded beside the output, so that the take can be used again."""
    from evlive.recordings.recording import Recording

    if not (options.input or options.camera):
        options.parser.error("name a recording, or a camera with --camera")
    camera_settings(options, for_file=options.input is not None)
    _make_room(options, options.output, _picture_path(options))
    path = options.input or options.output.with_suffix(".aedat4")
    if not options.input:
        with open_for_recording(options) as camera:
            record_with_progress(camera, path, options.duration, options.overwrite)
    with Recording(path, options.input and options.camera) as recording:
        for notice in (each for each in recording.notices if each.kind == "damage"):
            tell(notice.text)
        yield recording


def _lens_format(options: argparse.Namespace) -> str:
    suffix = options.output.suffix.lower()
    if suffix not in FORMAT_OF_SUFFIX:
        raise EvliveError(
            f"cannot write {suffix or 'a file without a suffix'}; name a .json (DV), "
            ".yaml or .txt (COLMAP) file"
        )
    usual = FORMAT_OF_SUFFIX[suffix]
    if (
        options.format
        and options.format != usual
        and (usual != "ros" or options.format in FORMAT_OF_SUFFIX.values())
    ):
        options.parser.error(f"--format {options.format} does not fit a {suffix} file")
    return options.format or usual


def _write_lens(lens: "Lens", path: Path, format_name: str) -> None:
    from evlive.calibration_files.writing import FORMATS

    path.write_text(FORMATS[format_name](lens), "utf-8")
    print(
        "{}x{}, focal lengths {:.2f} and {:.2f}, centre {:.2f}, {:.2f}".format(
            *lens.size, *lens.focal, *lens.centre
        )
    )
    print(lens.model, *(f"{each:.5f}" for each in lens.coefficients))
    print(printable(f"wrote {path} ({format_name})"))


def _lens(options: argparse.Namespace) -> None:
    from calibration.boards import Charuco, Chessboard
    from calibration.lens import fit_lens
    from calibration.pictures import coverage_picture, covered_cells
    from calibration.views import pick_views
    from evlive.export.sinks import write_png

    format_name = _lens_format(options)
    board = (
        Chessboard(options.chessboard)
        if options.chessboard
        else Charuco(options.charuco, options.dictionary, options.marker)
    )
    with _recording(options) as recording:
        fit = fit_lens(
            pick_views(recording, board),
            recording.info.camera,
            recording.info.size,
            options.distortion,
        )
    print(
        f"{len(fit.views)} views cover {covered_cells(fit).mean():.0%} of the image; "
        f"reprojection error {fit.rms:.3f} px"
    )
    _write_lens(fit.lens, options.output, format_name)
    write_png(_picture_path(options), coverage_picture(fit))
    print(printable(f"the coverage is drawn in {_picture_path(options)}"))


def _sensor(options: argparse.Namespace) -> None:
    from calibration.pictures import sensor_picture
    from calibration.sensor import measure_sensor
    from calibration.take import Take
    from evlive.export.sinks import write_png

    if options.output.suffix.lower() != ".json":
        raise EvliveError(f"a sensor file is JSON; end {options.output} in .json")
    with _recording(options) as recording:
        take = Take.read(recording, recording.frames_between(options.start).start)
    fit = measure_sensor(take, recording.info)
    measured = fit.calibration
    for name in (
        "on_threshold",
        "off_threshold",
        "offset_us",
        "background_hz",
        "frame_noise",
        "hot_pixels",
    ):
        value = getattr(measured, name)
        print(
            f"{name:15}",
            f"unknown: {measured.unknown[name]}"
            if value is None
            else len(value)
            if isinstance(value, tuple)
            else value,
        )
    options.output.write_text(measured.to_json(), "utf-8")
    write_png(_picture_path(options), sensor_picture(fit, take.images[0]))
    print(printable(f"wrote {options.output}; the fit is drawn in {_picture_path(options)}"))


def _convert(options: argparse.Namespace) -> None:
    from evlive.calibration_files.reading import read_lens

    format_name, lens = _lens_format(options), read_lens(options.input, options.camera)
    try:
        lens = lens if options.scale == 1 else lens.scaled(options.scale)
    except ValueError as error:
        raise EvliveError(f"--scale cannot be used: {error}") from error
    _make_room(options, options.output)
    _write_lens(lens, options.output, format_name)
