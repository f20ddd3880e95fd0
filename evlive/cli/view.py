"""Open the viewer, which shows a DAVIS or a recording super-resolved, beside its input."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli.running import positive, tell
from evlive.config import Section, option_names
from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.viewer.request import RenderRequest

STATS_START = b'{\n  "frames_in": '


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recording",
        type=Path,
        nargs="?",
        help="the file or folder to play (default: a DAVIS if one is plugged in, or else the "
        "simulated camera)",
    )
    parser.add_argument(
        "--duration", type=positive, metavar="SECONDS", help="close the window after this long"
    )
    parser.add_argument(
        "--stats",
        type=Path,
        metavar="FILE",
        help="on exit, write the frame counts and the latency to this JSON file",
    )
    shared.add_source_options(parser, option_names(without=tuple(option_names(Section.RANGE))))
    parser.set_defaults(command=_view)


def _view(options: argparse.Namespace) -> None:
    from evlive.files import OutputFile

    request = _first_request(options)
    if not options.stats:
        _run(request, options.duration)
        return
    if options.stats.is_fifo() or options.stats.is_char_device():  # such as /dev/stdout
        options.stats.write_text(_run(request, options.duration), "utf-8")
        return
    inputs = filter(None, [options.recording, options.profile, *request.config.calibration])
    with OutputFile(options.stats, _holds_stats(options.stats), inputs) as output:
        output.partial.write_text(_run(request, options.duration), "utf-8")


def _first_request(options: argparse.Namespace) -> "RenderRequest":
    from evlive.engine.methods.function import names_function
    from evlive.models.catalogue import BASELINES, find_model
    from evlive.viewer.request import Origin, RenderRequest
    from evlive.viewer.views import View

    for_file = options.recording is not None
    settings = shared.camera_settings(options, for_file)
    config = shared.source_config(options, for_file)
    model = str(config.model)
    if model not in BASELINES and not names_function(model):
        find_model(model, config.scale, config.size)  # refused now, before a window opens
    if (option := config.look_ahead) and not for_file:
        options.parser.error(f"{option.flags[0]} needs later frames, so it is for a recording")
    request = RenderRequest(Origin(options.recording, settings), config=config.without("model"))
    return request.showing(1, View.of_model(model))


def _run(request: "RenderRequest", seconds: float | None) -> str:
    """Returns the text for --stats."""
    from evlive.viewer.qt.display import check_display
    from evlive.viewer.session import Session

    with closing(Session(request)) as session:
        session.pipeline.wait_for_source()
        check_display()
        from evlive.viewer.qt.application import run_window

        run_window(session, seconds)
    pipeline = session.pipeline
    for outcome in pipeline.start_failure, session.last_word, pipeline.function_failure:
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
