"""Intrinsics and distortion, from frames of a board."""

import argparse

from calibration.commands.lens_output import add_format_option, lens_writer, print_lens
from calibration.commands.measuring import add_measuring_options, measurement
from evlive.cli.running import positive, resolution


def configure(parser: argparse.ArgumentParser) -> None:
    board = parser.add_mutually_exclusive_group(required=True)
    board.add_argument("--chessboard", type=resolution, metavar="9x6", help="inner corners")
    board.add_argument("--charuco", type=resolution, metavar="7x5", help="squares")
    parser.add_argument(
        "--dictionary", default="4X4_50", help="of the ChArUco markers (default: 4X4_50)"
    )
    parser.add_argument(
        "--marker",
        type=positive,
        default=0.75,
        metavar="RATIO",
        help="a marker's side over a square's (default: 0.75)",
    )
    parser.add_argument(
        "--distortion", choices=("radial-tangential", "equidistant"), default="radial-tangential"
    )
    add_format_option(parser)
    add_measuring_options(parser, seconds=30)
    parser.set_defaults(command=_lens)


def _lens(options: argparse.Namespace) -> None:
    from calibration.boards import Charuco, Chessboard
    from calibration.lens import fit_lens
    from calibration.pictures import coverage_picture, covered_cells
    from calibration.views import pick_views

    as_text = lens_writer(options)
    board = (
        Chessboard(options.chessboard)
        if options.chessboard
        else Charuco(options.charuco, options.dictionary, options.marker)
    )
    with measurement(options) as job:
        source = job.recording.info
        views = pick_views(job.recording, board)
        fit = fit_lens(views, source.camera, source.size, options.distortion)
        print(
            f"{len(fit.views)} views cover {covered_cells(fit).mean():.0%} of the image; "
            f"reprojection error {fit.rms:.3f} px"
        )
        print_lens(fit.lens)
        job.save(as_text(fit.lens), coverage_picture(fit))
