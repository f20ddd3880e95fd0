"""Draw the same crop from several methods as a labelled strip, for a paper."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli import presentation
from evlive.cli.running import not_negative, tell
from evlive.config import Section, option_names
from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.export.provenance import Provenance
    from evlive.packets import Array, Frame
    from evlive.recordings.recording import Recording

USUAL_METHODS = "raw", "bicubic", "edi", "efsr-net", "evtexture++"
MAX_METHODS = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help="a recording")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.png")
    parser.add_argument(
        "--model",
        dest="methods",
        action="append",
        metavar="METHOD",
        help="raw, a model as export takes it, or another method's PNG of this frame; "
        f"repeat it for each panel. Default: {', '.join(USUAL_METHODS)}",
    )
    when = parser.add_mutually_exclusive_group()
    when.add_argument("--frame", type=int, metavar="N", help="from 0; default: the middle one")
    when.add_argument("--at", type=not_negative, metavar="SECONDS", help="from the first frame")
    parser.add_argument("--overwrite", action="store_true")
    group = presentation.add_presentation_options(parser)
    group.add_argument(
        "--no-overview", action="store_true", help="leave out the whole frame on the left"
    )
    shared.add_config_options(parser, option_names(without=("model", *option_names(Section.RANGE))))
    parser.set_defaults(command=_figure)


def _figure(options: argparse.Namespace) -> None:
    from evlive.export.provenance import own_output
    from evlive.files import OutputFile
    from evlive.files.png import png_bytes
    from evlive.playback import open_recording

    config = shared.config_of(options)
    methods = options.methods or list(USUAL_METHODS)
    if options.output.suffix.lower() != ".png":
        raise EvliveError(f"a figure is a PNG; end {options.output} in .png")
    if len(methods) > MAX_METHODS:
        options.parser.error(f"a figure holds at most {MAX_METHODS} methods")
    if options.label and len(options.label) != len(methods):
        options.parser.error(f"give one --label for each of the {len(methods)} methods")
    inputs = [options.input, *config.calibration, *map(Path, methods)]
    with (
        OutputFile(options.output, options.overwrite, inputs, own_output) as output,
        open_recording(options.input, config) as recording,
    ):
        output.spare(recording.paths)
        picture, choices, provenance = _drawn(
            recording, _frame(recording, options), methods, options
        )
        output.partial.write_bytes(png_bytes(picture, provenance))
    tell(f"wrote {options.output} ({choices})")


def _frame(recording: "Recording", options: argparse.Namespace) -> "Frame":
    count = recording.frame_count
    number = count // 2 if options.frame is None else options.frame
    if options.at is not None:
        if options.at * 1e6 > recording.duration_us:
            raise EvliveError(f"{recording.path} lasts only {recording.duration_us / 1e6:.2f} s")
        number = int(abs(recording.positions_us - options.at * 1e6).argmin())
    if not 0 <= number < count:
        raise EvliveError(f"{recording.path} has frames 0 to {count - 1}, and no {number}")
    frame = next(recording.frames_at([number]), None)
    if frame is None:
        raise EvliveError(f"frame {number} of {recording.path} is damaged; choose another")
    return frame


def _drawn(
    recording: "Recording", frame: "Frame", methods: list[str], options: argparse.Namespace
) -> tuple["Array", str, "Provenance"]:
    """Return the strip, the options that would draw it again, and how it was made."""
    from evlive.engine.engine import EngineOptions
    from evlive.export.comparison import Comparison, is_picture_file
    from evlive.export.layout import Layout
    from evlive.figures.crop import most_detailed
    from evlive.figures.labels import title_of
    from evlive.figures.strip import Panel, overview, strip

    config = shared.config_of(options)
    captions = options.label or [
        Path(each).stem if is_picture_file(each) else title_of(each, not config.use_events)
        for each in methods
    ]
    levels = presentation.levels(options, recording, range(frame.number, frame.number + 1))
    whole = Layout(levels=levels)
    Layout(labels=tuple(captions), crop=options.crop).check(frame.size)
    engine = EngineOptions.of(config, recording.info, tell)
    comparison = Comparison(recording, frame, engine, cache(tell))
    measured = whole.framed(comparison.picture("bicubic"), frame.size)
    crop = options.crop or most_detailed(measured, frame.size)
    part = replace(whole, crop=crop)
    panels = [
        Panel(caption, part.framed(comparison.picture(method), frame.size))
        for caption, method in zip(captions, methods, strict=True)
    ]
    if not options.no_overview and (crop.width, crop.height) != frame.size:
        panels.insert(0, overview("Frame", measured, crop, frame.size))
    layout = replace(part, labels=tuple(captions)).to_json()
    provenance = comparison.provenance | {"layout": layout}
    return strip(panels), f"--frame {frame.number} --crop {crop}", provenance
