"""Write super-resolved frames as PNGs, a video, an .aedat4, a ROS 2 bag or EuRoC."""

import argparse
import os
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli import presentation
from evlive.cli.record import open_for_recording, record_with_progress
from evlive.cli.running import FAILED, count, positive, printable, tell
from evlive.config import OPTIONS, Config, Section, option_names
from evlive.errors import EvliveError
from evlive.export.targets import (
    AEDAT4,
    FOLDERS,
    FORMATS,
    PNG,
    STANDARD_OUTPUT,
    Target,
    recordings_for,
    targets_in,
)

if TYPE_CHECKING:
    from evlive.export.batch import Task
    from evlive.export.exporter import Exporter, ExportRequest
    from evlive.export.job import Job, Steps

MAX_JOBS = 256
SIDE_BY_SIDE = "side-by-side"
NOT_FOR_PLAIN = (*option_names(Section.MODEL, without=("backend",)), "fps", "undistort")
PRESENTATION = "slow", "layout", "left", "labels", "label", "crop", "levels"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="*",
        metavar="IN",
        help="the recordings, or folders of them; without any, --camera is filmed",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="where to write: a .mp4, .mkv, .aedat4 or .mcap file, a folder for PNGs, or - for a "
        "Y4M stream on standard output",
    )
    parser.add_argument(
        "--format",
        choices=FORMATS,
        help="write one output of this kind for each input, into the folder OUT",
    )
    parser.add_argument(
        "--slow",
        type=positive,
        default=1,
        metavar="N",
        help="make the video N times as long, with interpolated frames",
    )
    parser.add_argument(
        "--plain",
        action="store_true",
        help="only convert the recording to .aedat4, without super-resolution",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    parser.add_argument(
        "--jobs", type=count, default=1, metavar="N", help="export N recordings at once"
    )
    group = presentation.add_presentation_options(parser)
    group.add_argument(
        "--labels", action="store_true", help="write the name of each side on the picture"
    )
    group.add_argument(
        "--layout",
        choices=("result", SIDE_BY_SIDE),
        help="show the result alone (the default), or beside the input",
    )
    group.add_argument(
        "--left", choices=("raw", "bicubic"), help="what to show beside the result (default: raw)"
    )
    shared.add_source_options(parser, option_names())
    parser.set_defaults(command=_export)


def _export(options: argparse.Namespace) -> int:
    from evlive.export.exporter import Exporter

    inputs, targets = _plan(options)
    _check_call(options, targets[0])
    exporter = Exporter(_request(options, inputs, targets[0]), _tell_above_bar, _with_bar)
    if targets[0].is_derived:
        return _export_many(exporter, list(zip(inputs, targets, strict=True)), options.jobs)
    if targets[0] is STANDARD_OUTPUT:
        with suppress(BrokenPipeError):  # the reader has all that it wants
            path = inputs[0] if inputs else _film(Path("take.aedat4"), exporter, options)
            tell(exporter.stream(path, targets[0]))
    elif inputs:
        tell(exporter.export(inputs[0], targets[0]))
    else:
        _export_camera(exporter, targets[0], options)
    return 0


def _config(options: argparse.Namespace) -> Config:
    return shared.source_config(options, for_file=bool(options.inputs))


def _plan(options: argparse.Namespace) -> tuple[list[Path], list[Target]]:
    """Return the recordings, and their targets."""
    if not options.output:
        options.parser.error("the output's name is empty")
    target = STANDARD_OUTPUT
    if options.output != "-":
        target = Target.named(options.output, options.format if options.format in FOLDERS else PNG)
    format_name = options.format or target.format
    inputs = recordings_for(target.path, options.inputs)
    is_batch = len(inputs) > 1 or inputs != options.inputs
    if is_batch and not target.is_folder:
        cure = (
            "export them one by one"
            if target is STANDARD_OUTPUT
            else f"add --format {target.format}"
        )
        raise EvliveError(f"several inputs need a folder as the output, not {target.path}; {cure}")
    if not is_batch and format_name == target.format:
        return inputs, [target]
    if not (inputs and target.is_folder):
        options.parser.error(f"--format {format_name} does not fit the output {target.path}")
    return inputs, targets_in(target.path, inputs, format_name)


def _check_call(options: argparse.Namespace, target: Target) -> None:
    """Refuse a wrong call before any work."""
    from evlive.export.job import fps_for

    parser = options.parser
    config = _config(options)
    if not options.inputs and not config.camera:
        parser.error("name a recording, or a camera with --camera")
    shared.camera_settings(options, for_file=bool(options.inputs))
    fps_for(config.fps, options.slow)
    if options.jobs > MAX_JOBS:
        parser.error(f"--jobs takes at most {MAX_JOBS}")
    if target is STANDARD_OUTPUT and os.isatty(1):
        parser.error("-o - writes a video; pipe it into a program, as in: | ffplay -")
    if options.left and options.layout == "result":
        parser.error(f"--left needs --layout {SIDE_BY_SIDE}")
    sides = 2 if options.left or options.layout == SIDE_BY_SIDE else 1
    if options.label and len(options.label) != sides:
        parser.error(f"give --label {'twice' if sides == 2 else 'once'}: once for each side")
    if options.plain and target.format != AEDAT4:
        parser.error("--plain writes only .aedat4 files")
    flags = [
        OPTIONS[name].flags[0] for name in shared.given_options(options) if name in NOT_FOR_PLAIN
    ]
    flags += [
        f"--{each}" for each in PRESENTATION if vars(options)[each] != parser.get_default(each)
    ]
    if options.plain and flags:
        parser.error(f"--plain only converts, so {flags[0]} has no effect")


def _request(options: argparse.Namespace, inputs: list[Path], target: Target) -> "ExportRequest":
    from evlive.export.exporter import ExportRequest
    from evlive.export.layout import Layout, Plain, side_labels
    from evlive.figures.labels import RAW

    config = _config(options) if inputs else _config(options).without("camera")
    left: Plain | None = options.left or (RAW if options.layout == SIDE_BY_SIDE else None)
    labels = between_labels = tuple(options.label)
    if options.labels and not labels:
        labels, between_labels = side_labels(config, left, target, options.slow)
    fits_levels = options.levels == presentation.AUTO
    layout = Layout(
        left, labels, options.crop, None if fits_levels else options.levels, between_labels
    )
    return ExportRequest(
        config, layout, fits_levels, options.slow, options.plain, options.overwrite, tuple(inputs)
    )


def _export_many(exporter: "Exporter", tasks: list["Task"], jobs: int) -> int:
    from tqdm import tqdm

    from evlive.export.batch import export_in_processes, export_in_turn

    if min(jobs, len(tasks)) > 1:
        outcomes = export_in_processes(exporter.request, tasks, jobs, exporter.report)
    else:
        outcomes = export_in_turn(exporter, tasks)
    failures = 0
    with closing(outcomes):
        for outcome in tqdm(outcomes, None, len(tasks), False, unit="recording", disable=None):
            exporter.report(f"evlive: {outcome.line}" if outcome.failed else outcome.line)
            failures += outcome.failed
    if failures:
        tell(f"{failures} of {len(tasks)} inputs failed")
    return FAILED if failures else 0


def _export_camera(exporter: "Exporter", target: Target, options: argparse.Namespace) -> None:
    """A camera is recorded first and converted afterwards, so that a slow network loses nothing."""
    with exporter.claim(target) as output:
        place = target.path.resolve()
        take = _film(place.with_name(f"{place.stem}-take.aedat4"), exporter, options)
        summary = exporter.fill(output, take, target)
    tell(summary)


def _film(wanted: Path, exporter: "Exporter", options: argparse.Namespace) -> Path:
    """Record under a free name. The take stays, since it cannot be filmed again."""
    from evlive.engine.engine import EngineOptions
    from evlive.files import unused_name

    config = _config(options)
    take = unused_name(wanted)
    try:
        with open_for_recording(options) as camera:
            # What can fail, fails before the take.
            EngineOptions.of(config, camera.info)
            exporter.load()
            record_with_progress(camera, take, config.duration and config.start + config.duration)
    finally:
        if take.exists():
            tell(f"the raw recording is kept in {take}")
    return take


def _tell_above_bar(line: str) -> None:
    from tqdm import tqdm

    tqdm.write(printable(line), sys.stderr)


def _with_bar(job: "Job", steps: "Steps") -> "Steps":
    from tqdm import tqdm

    title = printable(job.recording.info.label)
    with tqdm(steps, title, job.total, False, unit="frame", disable=None) as bar:
        yield from bar
