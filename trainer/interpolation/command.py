"""`evlive-train between`."""

import argparse
import shlex
from dataclasses import asdict, replace
from pathlib import Path

from evlive.cli.running import count, positive, tell
from evlive.errors import EvliveError, import_extra
from evlive.files import write_file


def add_between(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        required=True,
        metavar="FOLDER",
        help="photos; may be repeated",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs/between"),
        metavar="FOLDER",
        help="gets between.onnx (default: runs/between)",
    )
    parser.add_argument(
        "--minutes", type=positive, help="time budget; the schedule is fitted to it"
    )
    parser.add_argument("--steps", type=count, help="instead of the recipe's")
    parser.add_argument("--clips", type=count, help="how many to film, instead of the recipe's")
    parser.add_argument("--workers", type=count, default=0, help="more processes that film clips")
    parser.set_defaults(command=_between)


def _between(options: argparse.Namespace) -> None:
    import_extra("torch", "train")
    from evlive.engine.interpolation.network import SHIPPED_GRAPH
    from trainer.data.library import Library
    from trainer.interpolation.packaging import graph_of
    from trainer.interpolation.run import InterpolationRecipe, InterpolationRun
    from trainer.loop import RunOptions, claimed
    from trainer.process_group import ProcessGroup
    from trainer.train import credits_of

    usual = InterpolationRecipe()
    recipe = replace(usual, steps=options.steps or usual.steps, clips=options.clips or usual.clips)
    library = Library.scan(options.data)
    graph = options.output / SHIPPED_GRAPH.name
    with claimed(options.output, ProcessGroup()):
        run = InterpolationRun(
            recipe, library, options.output, RunOptions(options.minutes, options.workers)
        )
        if graph.exists() and not run.step:
            raise EvliveError(f"{graph} is not from this run; move it, or choose another output")
        psnr = run.train()
        training = {
            "recipe": asdict(recipe),
            "steps": run.step,
            "data": f"{len(library.photos)} photos",
            "credits": credits_of(options.data),
            "validation_psnr_db": round(psnr, 2),
        }
        write_file(graph, graph_of(run.network, training), overwrite=True)
    tell(f"{psnr:.2f} dB on held-back clips after {run.step} steps")
    tell(f"to use it: {shlex.join(['cp', str(graph), str(SHIPPED_GRAPH)])}")
