"""The options of `evlive-train evaluate`."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli.running import count, tell
from evlive.config import DEFAULT_MODEL, Section, option_names

if TYPE_CHECKING:
    from evlive.recordings.recording import Recording
    from trainer.evaluation.clips import Subject
    from trainer.evaluation.methods import Candidate


def add_evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clips",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="recordings, with or without a truth, or folders of them",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs/evaluation"),
        metavar="FOLDER",
        help="gets scores.json and crops.png",
    )
    parser.add_argument(
        "--model",
        dest="methods",
        action="append",
        metavar="METHOD",
        help="evtexture++ (default), efsr-net, edi, a model's folder, or a folder of another "
        "method's PNGs; may be repeated. Bicubic is always measured",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier evaluation")
    parser.add_argument(
        "--no-lpips", action="store_true", help="needs neither torch nor a download"
    )
    parser.add_argument(
        "--every",
        type=count,
        default=1,
        metavar="N",
        help="give every Nth frame only, as a busy viewer does",
    )
    parser.add_argument("--frames", type=count, metavar="N", help="only the first N of each")
    others = "model", "undistort", *option_names(Section.RANGE)
    shared.add_config_options(parser, option_names(without=others))
    parser.set_defaults(command=_evaluate)


def _evaluate(options: argparse.Namespace) -> None:
    from evlive.export.provenance import SCORES_MANIFEST, describe_settings
    from evlive.files import OutputFolder
    from evlive.files.png import png_bytes
    from evlive.playback import open_recording
    from trainer.evaluation.clips import find_subjects
    from trainer.evaluation.summary import CROPS, SCORES, Summary, earlier_files
    from trainer.evaluation.trial import Trial

    config = shared.config_of(options)
    subjects = find_subjects(options.clips)
    opener = partial(open_recording, config=config)
    output = OutputFolder(
        options.output, options.overwrite, earlier=earlier_files, manifest=SCORES_MANIFEST
    )
    with output:
        scores, crops = output.part(SCORES), output.part(CROPS)
        methods, scale = _methods(options, subjects, opener)
        trial = Trial(
            methods, scale, opener, config, not options.no_lpips, options.every, options.frames
        )
        summary = Summary(methods)
        for outcome in trial.run(subjects, tell):
            summary.add(outcome)
        print(summary.table())
        sampling = {"scale": scale, "every": options.every, "frames": options.frames}
        output.provenance = describe_settings(config) | {"sampling": sampling} | summary.provenance
        scores.write_text(summary.to_json(output.provenance), "utf-8")
        crops.write_bytes(png_bytes(summary.crops(), output.provenance))
    tell(f"{SCORES} and {CROPS} are in {output.path}")


def _methods(
    options: argparse.Namespace,
    subjects: Sequence["Subject"],
    open_recording: Callable[[Path], "Recording"],
) -> tuple[list["Candidate"], int]:
    """Return them in the order typed, with bicubic, and the scale that they share."""
    from evlive.engine.methods.bicubic import BicubicMethod
    from evlive.engine.methods.loading import load_compared
    from evlive.models.catalogue import BICUBIC, DEFAULT_SCALE
    from trainer.evaluation.methods import (
        BUILT_IN,
        PictureFolder,
        RunModel,
        holds_pictures,
        short_names,
    )

    names = short_names([*(options.methods or [DEFAULT_MODEL]), BICUBIC])
    config = shared.config_of(options)
    scale = config.scale
    methods: dict[str, Candidate] = {}
    # A folder brings its own scale, which the models that are named then follow.
    for typed in sorted(names, key=lambda each: each in BUILT_IN):
        if typed == BICUBIC:
            scale = scale or DEFAULT_SCALE
            methods[typed] = RunModel(BICUBIC, BicubicMethod(scale))
        elif holds_pictures(typed):
            folder = PictureFolder(names[typed], Path(typed), scale or 0, len(subjects) == 1)
            if not scale:
                with open_recording(subjects[0].path) as recording:
                    folder = folder.with_own_scale(subjects[0], recording)
            scale = folder.scale
            methods[typed] = folder
        else:
            method = load_compared(replace(config.for_model(typed), scale=scale), tell)
            scale = method.scale
            methods[typed] = RunModel(names[typed], method)
    return [methods[typed] for typed in names], scale or DEFAULT_SCALE
