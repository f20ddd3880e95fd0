"""Show a DAVIS or a recording super-resolved, live, beside its input."""

import argparse
import json
from contextlib import closing
from pathlib import Path

from evlive.cli import options as shared
from evlive.cli.running import positive, tell
from evlive.errors import EvliveError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recording",
        type=Path,
        nargs="?",
        help="an .aedat4 file; default: a DAVIS if one is plugged in, else the simulated camera",
    )
    parser.add_argument("--duration", type=positive, metavar="SECONDS", help="stop after that long")
    parser.add_argument(
        "--stats", type=Path, metavar="FILE", help="write frame counts and latency as JSON on exit"
    )
    shared.add_model_options(parser)
    shared.add_calibration_options(parser)
    shared.add_camera_options(parser)
    parser.set_defaults(command=_view)


def _view(options: argparse.Namespace) -> None:
    from evlive.models.catalogue import BASELINES, DEFAULT_MODEL, find_model
    from evlive.viewer.messages import Origin, Wish
    from evlive.viewer.qt.display import check_display
    from evlive.viewer.session import Session

    settings = shared.camera_settings(options, for_file=options.recording is not None)
    origin = Origin(options.recording, options.camera, settings)
    if options.stats:
        _check_stats_file(options)
    if options.model not in BASELINES:  # told now, and not by a window that closes again
        find_model(options.model or DEFAULT_MODEL, options.scale, options.size)
    with closing(
        Session(
            Wish.first(origin, shared.model_request(options), shared.calibration_request(options))
        )
    ) as session:
        session.wait_for_source()
        check_display()
        from evlive.viewer.qt.application import run_window

        run_window(session, options.duration)
    if session.start_failure:
        raise session.start_failure
    if session.last_word:
        if session.last_word.is_error:
            raise EvliveError(session.last_word.text)
        tell(session.last_word.text)
    if options.stats:
        options.stats.write_text(json.dumps(session.summary(), indent=2) + "\n", "utf-8")


def _check_stats_file(options: argparse.Namespace) -> None:
    """Find out now, not after the run, and never write over an input."""
    stats: Path = options.stats
    inputs = filter(None, [options.recording, options.profile, *options.calibration])
    if (
        stats.suffix.lower() == ".aedat4"
        or stats.is_dir()
        or stats.resolve() in (path.resolve() for path in inputs)
    ):
        raise EvliveError(f"--stats would replace {stats}; name a .json file")
    stats.parent.mkdir(parents=True, exist_ok=True)
