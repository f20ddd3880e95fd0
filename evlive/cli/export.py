"""Write super-resolved frames to PNGs, a video or an .aedat4 file."""

import argparse
import sys
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli.record import open_for_recording, record_with_progress
from evlive.cli.running import FAILED, not_negative, positive, printable, tell
from evlive.errors import EvliveError, one_line
from evlive.export.targets import FORMATS, PNG, Target, targets_in

if TYPE_CHECKING:
    from evlive.engine.painters.base import Painter

Loader = Callable[[], "Painter"]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="*",
        metavar="IN",
        help=".aedat4 files; with none, --camera is the source",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help=".mp4, .mkv, .aedat4, or a folder",
    )
    parser.add_argument(
        "--format",
        choices=FORMATS,
        help="one output of this kind for each input, in the folder OUT",
    )
    parser.add_argument("--layout", choices=("result", "side-by-side"), default="result")
    parser.add_argument(
        "--start",
        type=not_negative,
        default=0,
        metavar="SECONDS",
        help="counted from the first frame",
    )
    parser.add_argument("--duration", type=positive, metavar="SECONDS")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier export")
    parser.add_argument(
        "--two-way",
        action="store_true",
        help="run EvTexture++ in both directions of time: better, and slower",
    )
    shared.add_model_options(parser)
    shared.add_recording_options(parser)
    shared.add_calibration_options(parser)
    shared.add_camera_options(parser)
    parser.set_defaults(command=_export)


def _export(options: argparse.Namespace) -> int:
    from evlive.engine.painters.loading import load_painter

    inputs, output = options.inputs, options.output
    if not inputs and not options.camera:
        options.parser.error("name a recording, or a camera with --camera")
    shared.camera_settings(options, for_file=bool(inputs))
    load = cache(lambda: load_painter(shared.model_request(options), tell))
    target = Target.named(output)
    if len(inputs) > 1 or (
        inputs and options.format and target.format == PNG and options.format != PNG
    ):
        load()  # a model that cannot run fails once, not for every input
        return _export_many(targets_in(output, inputs, options.format or PNG), load, options)
    if options.format not in (None, target.format):
        options.parser.error(f"--format {options.format} does not fit the output {output}")
    target.check([*inputs, *options.calibration], options.overwrite)
    if inputs:
        _export_file(inputs[0], options.camera, target, load, options)
    else:
        _export_camera(target, load, options)
    return 0


def _export_many(targets: list[Target], load: Loader, options: argparse.Namespace) -> int:
    failures = 0
    for path, target in zip(options.inputs, targets, strict=True):
        try:
            skip = target.is_done and not options.overwrite
            target.check([*options.inputs, *options.calibration], options.overwrite or skip)
            if skip:
                tell(f"{target.path} is there already; skipped")
            else:
                _export_file(path, options.camera, target, load, options)
        except (EvliveError, OSError) as error:
            failures += 1
            tell(f"evlive: {one_line(error)}")
    if failures:
        tell(f"{failures} of {len(targets)} inputs failed")
    return FAILED if failures else 0


def _export_camera(target: Target, load: Loader, options: argparse.Namespace) -> None:
    """Record first and convert afterwards, so that a slow network loses no frame."""
    with open_for_recording(options) as camera:
        # What can fail, fails before the take.
        shared.calibration_request(options).load(camera.info)
        load()
        target.path.parent.mkdir(parents=True, exist_ok=True)
        take = Path(mkdtemp(prefix="evlive-take-", dir=target.path.parent)) / "take.aedat4"
        record_with_progress(camera, take, options.duration and options.start + options.duration)
    try:
        _export_file(take, None, target, load, options)
    except BaseException:
        tell(f"the raw recording is kept in {take}")
        raise
    take.unlink()
    take.parent.rmdir()


def _export_file(
    path: Path, camera: str | None, target: Target, load: Loader, options: argparse.Namespace
) -> None:
    from tqdm import tqdm

    from evlive.engine.engine import EngineOptions
    from evlive.export.job import ExportJob
    from evlive.recordings.recording import Recording

    with Recording(path, camera, options.bits, options.bayer) as recording:
        numbers = recording.frames_between(options.start, options.duration)
        calibration = shared.calibration_request(options).load(recording.info, tell)
        job = ExportJob(
            recording,
            numbers,
            target,
            load(),
            EngineOptions(calibration, shared.timing(options, for_file=bool(options.inputs))),
            options.layout == "side-by-side",
        )
        with closing(job.run(lambda line: tqdm.write(printable(line), sys.stderr))) as steps:
            written = sum(
                1
                for _ in tqdm(
                    steps,
                    printable(path.name),
                    len(numbers),
                    leave=False,
                    unit="frame",
                    disable=None,
                )
            )
    painter = job.painter
    how = filter(None, [f"{painter.name} on {painter.backend}", painter.why_this_backend])
    tell(f"wrote {written} frames to {target.path} ({'; '.join(how)})")
