"""Draw the same crop from several methods as a labelled strip, for a paper."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli import presentation
from evlive.cli.running import not_negative, tell
from evlive.config import Section, option_names
from evlive.errors import EvliveError, once

if TYPE_CHECKING:
    from evlive.export.provenance import Provenance
    from evlive.packets import Array, Frame
    from evlive.recordings.recording import Recording

USUAL_METHODS = "raw", "bicubic", "edi", "efsr-net", "evtexture++"
MAX_METHODS = 16


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help="the recording")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT.png", help="the picture to write"
    )
    parser.add_argument(
        "--model",
        dest="methods",
        action="append",
        metavar="METHOD",
        help="one panel; repeat it for more. Give raw, a model such as evtexture++:base or edi, "
        "your own FILE.py:function, or another method's PNG or folder of PNGs "
        f"(default: {', '.join(USUAL_METHODS)})",
    )
    when = parser.add_mutually_exclusive_group()
    when.add_argument(
        "--frame",
        type=int,
        metavar="N",
        help="the frame to show, counted from 0 (default: the middle one)",
    )
    when.add_argument(
        "--at",
        type=not_negative,
        metavar="SECONDS",
        help="show the frame nearest to this time after the first",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier figure")
    group = presentation.add_presentation_options(parser)
    group.add_argument(
        "--no-overview", action="store_true", help="leave out the whole frame on the left"
    )
    shared.add_config_options(
        parser, option_names(without=("model", "interpolator", *option_names(Section.RANGE)))
    )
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
        picture, choices, provenance = _strip(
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


def _strip(
    recording: "Recording", frame: "Frame", methods: list[str], options: argparse.Namespace
) -> tuple["Array", str, "Provenance"]:
    """Return the strip, the options that would draw it again, and how it was made."""
    from evlive.engine.engine import EngineOptions
    from evlive.export import comparison
    from evlive.export.layout import Layout, plainly_enlarged
    from evlive.export.provenance import describe_measurements, describe_settings
    from evlive.figures.crop import most_detailed
    from evlive.figures.labels import RAW, title_of
    from evlive.figures.strip import Panel, overview, strip
    from evlive.models.catalogue import DEFAULT_SCALE

    config, report = shared.config_of(options), once(tell)
    numbers = range(frame.number, frame.number + 1)
    engine = EngineOptions.of(config, recording.info, report)
    Layout(labels=tuple(options.label), crop=options.crop).check(frame.size)
    candidates = {
        typed: comparison.load_candidate(typed, name, config, report)
        for typed, name in comparison.row_names(methods).items()
        if typed not in (RAW, "bicubic")
    }
    comparison.check_options(config, list(candidates.values()))
    given = comparison.Input(
        comparison.clip_name(options.input), recording, numbers, engine, report
    )
    scale = config.scale or DEFAULT_SCALE
    images = {
        RAW: plainly_enlarged(frame, scale, RAW, engine.calibration),
        "bicubic": plainly_enlarged(frame, scale, "bicubic", engine.calibration),
        **{typed: image for typed, each in candidates.items() for _, image in each.images(given)},
    }
    titles = [candidates[each].title if each in candidates else title_of(each) for each in methods]
    layout = Layout(levels=presentation.levels(options, recording, numbers))
    whole = layout.framed(images["bicubic"], frame.size)
    crop = options.crop or most_detailed(whole, frame.size)
    layout = replace(layout, crop=crop, labels=tuple(options.label or titles))
    panels = [
        Panel(caption, layout.framed(images[method], frame.size))
        for caption, method in zip(layout.labels, methods, strict=True)
    ]
    if not options.no_overview and (crop.width, crop.height) != frame.size:
        panels.insert(0, overview("Frame", whole, crop, frame.size))
    provenance = describe_settings(config, recording) | {
        "range": {"first": frame.number, "count": 1},
        "methods": {each.name: each.provenance for each in candidates.values()},
        "measured": describe_measurements(recording, engine),
        "layout": layout.to_json(),
    }
    return strip(panels), f"--frame {frame.number} --crop {crop}", provenance
