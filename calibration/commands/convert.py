"""Convert a lens file between DV's, ROS's, Kalibr's and OpenCV's formats."""

import argparse
from pathlib import Path

from calibration.commands.lens_output import add_format_option, lens_writer, print_lens
from evlive.cli.running import positive, printable
from evlive.errors import EvliveError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT")
    parser.add_argument("--overwrite", action="store_true")
    add_format_option(parser)
    parser.add_argument(
        "--scale", type=positive, default=1, help="give the intrinsics of images this much larger"
    )
    parser.add_argument("--camera", help="which of the file's cameras")
    parser.set_defaults(command=_convert)


def _convert(options: argparse.Namespace) -> None:
    from evlive.calibration_files.reading import read_lens
    from evlive.files import write_file

    as_text = lens_writer(options)
    lens = read_lens(options.input, options.camera)
    try:
        lens = lens if options.scale == 1 else lens.scaled(options.scale)
    except ValueError as error:
        raise EvliveError(f"--scale cannot be used: {error}") from error
    write_file(options.output, as_text(lens), options.overwrite, [options.input])
    print_lens(lens)
    print(printable(f"wrote {options.output}"))
