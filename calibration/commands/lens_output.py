"""How `lens` and `convert` choose a format, and show a lens."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.calibration_files.lens import Lens

YAML_FORMATS = "ros", "kalibr", "opencv"
# The first of each is its default.
FORMATS_OF_SUFFIX = {
    ".json": ("dv",),
    ".yaml": YAML_FORMATS,
    ".yml": YAML_FORMATS,
    ".txt": ("colmap",),
}


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("dv", *YAML_FORMATS, "colmap"),
        help="default: dv for .json, ros for .yaml, colmap for .txt",
    )


def lens_writer(options: argparse.Namespace) -> Callable[["Lens"], str]:
    from evlive.calibration_files.writing import FORMATS

    suffix = options.output.suffix.lower()
    if suffix not in FORMATS_OF_SUFFIX:
        raise EvliveError(
            f"cannot write {suffix or 'a file without a suffix'}; name a .json (DV), "
            ".yaml or .txt (COLMAP) file"
        )
    fitting = FORMATS_OF_SUFFIX[suffix]
    if options.format not in (None, *fitting):
        options.parser.error(f"--format {options.format} does not fit a {suffix} file")
    return FORMATS[options.format or fitting[0]]


def print_lens(lens: "Lens") -> None:
    line = "{}x{}, focal lengths {:.2f} and {:.2f}, centre {:.2f}, {:.2f}"
    print(line.format(*lens.size, *lens.focal, *lens.centre))
    print(lens.model, *(f"{each:.5f}" for each in lens.coefficients))
    if fraction := lens.folded_pixels().mean():
        print(
            f"its distortion folds back in the outer {fraction:.1%} of a rectified picture; "
            "calibrate with the board in the corners too"
        )
