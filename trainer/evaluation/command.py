"""The options of `evlive-train evaluate`."""

import argparse
from dataclasses import asdict
from pathlib import Path

from evlive.cli.options import add_config_options, config_of
from evlive.cli.running import count, printable, tell
from evlive.config import DEFAULT_MODEL, Section, option_names


def add_evaluate(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Put several methods through the same recordings, and measure each beside bicubic. "
        "The table is printed, and saved as JSON, CSV and LaTeX with a picture of crops."
    )
    parser.add_argument(
        "clips",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="recordings, with or without ground truth, or folders to search for them",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs/evaluation"),
        metavar="FOLDER",
        help="where to write the results (default: runs/evaluation)",
    )
    parser.add_argument(
        "--model",
        dest="methods",
        action="append",
        metavar="METHOD",
        help="one row; repeat it for more. Give a model such as evtexture++ (the default), "
        "evtexture++:base or edi, your own FILE.py:function, or a folder of another method's "
        "PNGs. Bicubic is always measured",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier evaluation")
    parser.add_argument(
        "--no-lpips", action="store_true", help="leave out LPIPS, which needs torch and a download"
    )
    slow_motion = parser.add_mutually_exclusive_group()
    slow_motion.add_argument(
        "--withhold",
        type=_period,
        metavar="N",
        help="also measure slow motion: leave out every Nth frame, and score the frame that is "
        "interpolated in its place",
    )
    slow_motion.add_argument(
        "--interpolation",
        dest="withhold",
        action="store_const",
        const=2,
        help="the same as --withhold 2",
    )
    parser.add_argument(
        "--every",
        type=count,
        default=1,
        metavar="N",
        help="give the models only every Nth frame, as a busy viewer does",
    )
    parser.add_argument(
        "--frames", type=count, metavar="N", help="use only the first N frames of each recording"
    )
    others = "model", "undistort", *option_names(Section.RANGE)
    add_config_options(parser, option_names(without=others))
    parser.set_defaults(command=_evaluate)


def _period(text: str) -> int:
    if (period := count(text)) < 2:
        raise argparse.ArgumentTypeError("it must be 2 or more, so that some frames are left")
    return period


def _evaluate(options: argparse.Namespace) -> None:
    from evlive.export.provenance import SCORES_MANIFEST, describe_settings
    from evlive.files import OutputFolder
    from evlive.files.png import png_bytes
    from trainer.evaluation import report
    from trainer.evaluation.clips import find_clips
    from trainer.evaluation.evaluation import Evaluation, Sampling

    config = config_of(options)
    clips = find_clips(options.clips)
    sampling = Sampling(options.every, options.frames, not options.no_lpips, options.withhold)
    with OutputFolder(
        options.output, options.overwrite, earlier=report.earlier_files, manifest=SCORES_MANIFEST
    ) as output:
        parts = {name: output.part(name) for name in report.FILES}
        evaluation = Evaluation(clips, options.methods or [DEFAULT_MODEL], config, sampling, tell)
        summary = report.Summary(evaluation.candidates)
        for outcome in evaluation.run():
            summary.add(outcome)
        table = summary.table()
        print(*map(printable, table.as_lines()), sep="\n")
        how = {"sampling": {"scale": evaluation.scale} | asdict(sampling)}
        output.provenance = describe_settings(config) | how | summary.provenance
        parts[report.SCORES].write_text(summary.to_json(output.provenance), "utf-8")
        parts[report.CSV].write_text(table.as_csv(), "utf-8", newline="")
        parts[report.LATEX].write_text(table.as_latex(), "utf-8")
        parts[report.CROPS].write_bytes(png_bytes(summary.crops(), output.provenance))
    tell(f"wrote {', '.join(report.FILES)} to {output.path}")
