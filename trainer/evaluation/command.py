"""The options of `evlive-train evaluate`."""

import argparse
from pathlib import Path

from evlive.cli.options import add_model_options, model_request
from evlive.cli.running import count, tell


def add_evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "clips",
        type=Path,
        nargs="+",
        metavar="PATH",
        help="recordings with a truth, or folders of them",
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
        "--no-lpips", action="store_true", help="needs neither torch nor a download"
    )
    parser.add_argument("--without-events", action="store_true", help="shows what the events add")
    parser.add_argument(
        "--every",
        type=count,
        default=1,
        metavar="N",
        help="give every Nth frame only, as a busy viewer does",
    )
    add_model_options(parser)
    parser.set_defaults(command=_evaluate)


def _evaluate(options: argparse.Namespace) -> None:
    from evlive.engine.painters.loading import load_painter
    from trainer.evaluate import Trial, evaluate, find_clips, pretrained_lpips

    clips, painter = find_clips(options.clips), load_painter(model_request(options), tell)
    trial = Trial(
        painter,
        None if options.no_lpips else pretrained_lpips(),
        not options.without_events,
        options.every,
    )
    print(evaluate(clips, trial, options.output, tell))
    tell(f"scores.json and crops.png are in {options.output}")
