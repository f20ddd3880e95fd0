"""Show a DAVIS or a recording super-resolved, live, beside its input."""

import argparse
import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli.running import positive, tell
from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.viewer.wish import Wish

STATS_START = b'{\n  "frames_in": '


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recording",
        type=Path,
        nargs="?",
        help="a file or folder; default: a DAVIS if one is plugged in, else the simulated camera",
    )
    parser.add_argument("--duration", type=positive, metavar="SECONDS", help="stop after that long")
    parser.add_argument(
        "--stats", type=Path, metavar="FILE", help="write frame counts and latency as JSON on exit"
    )
    shared.add_model_options(parser)
    shared.add_recording_options(parser)
    shared.add_calibration_options(parser)
    shared.add_camera_options(parser)
    parser.set_defaults(command=_view)


def _view(options: argparse.Namespace) -> None:
    from evlive.files import OutputFile

    wish = _first_wish(options)
    if not options.stats:
        _run(wish, options.duration)
        return
    if options.stats.is_fifo() or options.stats.is_char_device():  # such as /dev/stdout
        options.stats.write_text(_run(wish, options.duration), "utf-8")
        return
    inputs = filter(None, [options.recording, options.profile, *options.calibration])
    with OutputFile(options.stats, _holds_stats(options.stats), inputs) as output:
        output.partial.write_text(_run(wish, options.duration), "utf-8")


def _first_wish(options: argparse.Namespace) -> "Wish":
    from evlive.models.catalogue import BASELINES, find_model
    from evlive.viewer.views import View
    from evlive.viewer.wish import Origin, Wish

    for_file = options.recording is not None
    settings = shared.camera_settings(options, for_file)
    request = shared.model_request(options)
    if request.model not in BASELINES:  # told now, and not by a window that closes again
        find_model(request.model, request.scale, request.size)
    wish = Wish(
        Origin(options.recording, options.camera, settings, options.bits, options.bayer),
        request=replace(request, model=Wish().request.model),
        calibration=shared.calibration_request(options),
        timing=shared.timing(options, for_file),
    )
    return wish.showing(1, View.of_model(request.model))


def _run(wish: "Wish", seconds: float | None) -> str:
    """Returns the text for --stats."""
    from evlive.viewer.qt.display import check_display
    from evlive.viewer.session import Session

    with closing(Session(wish)) as session:
        session.pipeline.wait_for_source()
        check_display()
        from evlive.viewer.qt.application import run_window

        run_window(session, seconds)
    for outcome in session.pipeline.start_failure, session.last_word:
        if isinstance(outcome, EvliveError):
            raise outcome
        if outcome:
            tell(outcome)
    return json.dumps(session.status.summary(), indent=2) + "\n"


def _holds_stats(path: Path) -> bool:
    """Whether it is empty or from an earlier run. Any other file is refused."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(len(STATS_START))
    if not STATS_START.startswith(start.replace(b"\r", b"")):
        raise EvliveError(f"--stats would replace {path}, which holds something else; name another")
    return True
