"""Write super-resolved frames as PNGs, a video, an .aedat4, a ROS 2 bag or EuRoC."""

import argparse
import sys
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli import presentation
from evlive.cli.record import open_for_recording, record_with_progress
from evlive.cli.running import FAILED, positive, printable, tell
from evlive.config import OPTIONS, Config, Section, option_names
from evlive.errors import EvliveError, one_line
from evlive.export.targets import AEDAT4, FILE_SUFFIXES, FOLDERS, FORMATS, PNG, Target, targets_in

if TYPE_CHECKING:
    from evlive.engine.methods.base import Method
    from evlive.export.job import Job
    from evlive.export.layout import Layout
    from evlive.files.outputs import Output
    from evlive.recordings.recording import Recording

Loader = Callable[[], "Method"]

SIDE_BY_SIDE = "side-by-side"
NOT_FOR_PLAIN = (*option_names(Section.MODEL, without=("backend",)), "fps", "undistort")
PRESENTATION = "slow", "layout", "left", "labels", "label", "crop", "levels"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="*",
        metavar="IN",
        help="recordings; with none, --camera is the source",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help=f"{', '.join(FILE_SUFFIXES)}, or a folder",
    )
    parser.add_argument(
        "--format",
        choices=FORMATS,
        help="one output of this kind for each input, in the folder OUT",
    )
    parser.add_argument(
        "--slow", type=positive, default=1, metavar="N", help="make a video N times as long"
    )
    parser.add_argument(
        "--plain", action="store_true", help="only convert to .aedat4, and super-resolve nothing"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    group = presentation.add_presentation_options(parser)
    group.add_argument("--labels", action="store_true", help="name each side on the picture")
    group.add_argument("--layout", choices=("result", SIDE_BY_SIDE))
    group.add_argument(
        "--left", choices=("raw", "bicubic"), help="put this beside the result; default: raw"
    )
    shared.add_source_options(parser, option_names())
    parser.set_defaults(command=_export)


def _export(options: argparse.Namespace) -> int:
    from evlive.engine.methods.loading import load_method

    targets = _targets(options)
    _check_call(options, targets[0])
    load = cache(lambda: load_method(_config(options), tell))
    if targets[0].path != Path(options.output):
        return _export_many(targets, load, options)
    _export_one(options.inputs[0] if options.inputs else None, targets[0], load, options)
    return 0


def _config(options: argparse.Namespace) -> Config:
    return shared.source_config(options, for_file=bool(options.inputs))


def _targets(options: argparse.Namespace) -> list[Target]:
    if not options.output:
        options.parser.error("the output's name is empty")
    target = Target.named(options.output, options.format if options.format in FOLDERS else PNG)
    format_name = options.format or target.format
    if len(options.inputs) > 1 and not target.is_folder:
        raise EvliveError(
            f"several inputs need a folder as the output, not {target.path}; "
            f"add --format {target.format}"
        )
    if len(options.inputs) < 2 and format_name == target.format:
        return [target]
    if not (options.inputs and target.is_folder):
        options.parser.error(f"--format {format_name} does not fit the output {target.path}")
    return targets_in(target.path, options.inputs, format_name)


def _check_call(options: argparse.Namespace, target: Target) -> None:
    """Refuse a wrong call before any work."""
    from evlive.export.job import fps_for

    parser = options.parser
    config = _config(options)
    if not options.inputs and not config.camera:
        parser.error("name a recording, or a camera with --camera")
    shared.camera_settings(options, for_file=bool(options.inputs))
    fps_for(config.fps, options.slow)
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


def _export_many(targets: list[Target], load: Loader, options: argparse.Namespace) -> int:
    if not options.plain:
        load()  # a model that cannot run fails once, not for every input
    failures = 0
    for path, target in zip(options.inputs, targets, strict=True):
        try:
            is_input = any(target.path.resolve() == each.resolve() for each in options.inputs)
            if target.is_done and not options.overwrite and not is_input:
                tell(f"{target.path} is there already; skipped")
            else:
                _export_one(path, target, load, options)
        except (EvliveError, OSError) as error:
            failures += 1
            tell(f"evlive: {one_line(error)}")
    if failures:
        tell(f"{failures} of {len(targets)} inputs failed")
    return FAILED if failures else 0


def _export_one(
    path: Path | None, target: Target, load: Loader, options: argparse.Namespace
) -> None:
    """A camera is recorded first and converted afterwards, so that a slow network loses nothing."""
    from evlive.files import unused_name

    take = None
    try:
        with target.output(
            options.overwrite, [*options.inputs, *_config(options).calibration]
        ) as output:
            if path is None:
                place = target.path.resolve()
                path = take = unused_name(place.with_name(f"{place.stem}-take.aedat4"))
                _film(take, load, options)
            summary = _fill(output, path, target, load, options)
    except BaseException:
        if take and take.exists():
            tell(f"the raw recording is kept in {take}")
        raise
    if take:
        take.unlink()
    tell(summary)


def _film(take: Path, load: Loader, options: argparse.Namespace) -> None:
    from evlive.engine.engine import EngineOptions

    config = _config(options)
    with open_for_recording(options) as camera:
        # What can fail, fails before the take.
        EngineOptions.of(config, camera.info)
        if not options.plain:
            load()
        record_with_progress(camera, take, config.duration and config.start + config.duration)


def _fill(
    output: "Output", path: Path, target: Target, load: Loader, options: argparse.Namespace
) -> str:
    from tqdm import tqdm

    from evlive.playback import open_recording

    config = _config(options) if options.inputs else _config(options).without("camera")
    with open_recording(path, config) as recording:
        job = _job(recording, target, load, options)
        steps = job.fill(output, lambda line: tqdm.write(printable(line), sys.stderr))
        title = printable(recording.info.label)
        with (
            closing(steps),
            tqdm(steps, title, job.total, False, unit="frame", disable=None) as bar,
        ):
            for _ in bar:
                pass
    return job.summary


def _job(
    recording: "Recording", target: Target, load: Loader, options: argparse.Namespace
) -> "Job":
    from evlive.engine.engine import EngineOptions
    from evlive.export.job import ConversionJob, ExportJob

    config = _config(options)
    numbers = recording.frames_between(config.start, config.duration)
    engine = EngineOptions.of(config, recording.info, tell)
    if options.plain:
        return ConversionJob(recording, numbers, target, engine)
    layout = _layout(recording, numbers, options)
    return ExportJob(recording, numbers, target, load(), engine, layout, options.slow)


def _layout(recording: "Recording", numbers: range, options: argparse.Namespace) -> "Layout":
    from evlive.export.layout import Layout, Plain
    from evlive.figures.labels import RAW, title_of

    left: Plain | None = options.left or (RAW if options.layout == SIDE_BY_SIDE else None)
    labels = options.label
    if options.labels and not labels:
        config = _config(options)
        result = title_of(config.model_name, not config.use_events)
        labels = [title_of(left), result] if left else [result]
    return Layout(
        left, tuple(labels), options.crop, presentation.levels(options, recording, numbers)
    )
