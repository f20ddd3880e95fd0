"""`evlive-train`. Commands import torch when they run, so that --help is quick."""

import argparse
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evlive.cli.options import add_config_options, config_of
from evlive.cli.running import Parser, count, not_negative, positive, resolution, run, tell
from evlive.config import Config, Section, option_names
from evlive.errors import EvliveError, import_extra
from trainer.evaluation.command import add_evaluate
from trainer.recipe import load_recipe, recipe_names

if TYPE_CHECKING:
    from evlive.engine.timing.timing import Timing
    from trainer.loop import RunOptions

# What `all` trains, in an order that lets each start from an earlier one, and its part of the
# time.
EVERYTHING = {
    "evtexture-live-x4": 2,
    "efsr-live-x4": 1,
    "evtexture-base-x4": 5,
    "efsr-base-x4": 2,
    "evtexture-live-x8": 0.3,
    "efsr-live-x8": 0.2,
    "evtexture-base-x8": 0.5,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="evlive-train", description="Train, adapt and score evlive's networks.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_train(commands.add_parser("train", help="train a network from a recipe, or resume that"))
    _add_finetune(
        commands.add_parser("finetune", help="adapt a model to your camera, from plain recordings")
    )
    _add_interpolation(
        commands.add_parser(
            "interpolation", aliases=["between"], help="train the network that makes slow motion"
        )
    )
    _add_hdr(commands.add_parser("hdr", help="train the network that fills in clipped light"))
    add_evaluate(commands.add_parser("evaluate", help="measure and compare methods"))
    _add_simulate(
        commands.add_parser("simulate", help="film a photo or a video, and keep its ground truth")
    )
    return run(parser, arguments)


def _add_run_options(parser: argparse.ArgumentParser, with_sensor: bool = True) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        action="append",
        metavar="FOLDER",
        help="a folder of photos, videos or frame sequences to train on; repeat it for more",
    )
    parser.add_argument(
        "--minutes",
        type=positive,
        metavar="N",
        help="stop after this long, with the learning rate scheduled to fit",
    )
    parser.add_argument(
        "--steps", type=count, metavar="N", help="train for this many steps (default: the recipe's)"
    )
    parser.add_argument(
        "--workers",
        type=int,
        metavar="N",
        help="how many processes simulate training clips (default: all cores but two)",
    )
    if with_sensor:
        _add_sensor_file(parser)


def _add_sensor_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--calibration", type=Path, metavar="FILE", help="simulate the camera of this sensor file"
    )


def _run_options(options: argparse.Namespace, minutes: float | None) -> "RunOptions":
    from trainer.loop import RunOptions

    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(cores - 2, 16) if options.workers is None else options.workers
    return RunOptions(minutes, max(workers, 0))


def _measured(options: argparse.Namespace) -> dict[str, float] | None:
    if options.calibration is None:
        return None
    from evlive.calibration_files.sensor import read_sensor

    return read_sensor(options.calibration).simulator_settings()


def _add_train(parser: argparse.ArgumentParser) -> None:
    known = ", ".join(recipe_names())
    parser.add_argument(
        "recipes",
        nargs="*",
        default=["evtexture-live-x4"],
        metavar="RECIPE",
        help=f"what to train: a TOML file, `all` for every live and base model, or one of {known}",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("runs"),
        metavar="FOLDER",
        help="where to write each run, as RECIPE/model (default: runs)",
    )
    _add_run_options(parser)
    parser.set_defaults(command=_train)


def _train(options: argparse.Namespace) -> None:
    parts = EVERYTHING if options.recipes == ["all"] else dict.fromkeys(options.recipes, 1.0)
    recipes = {name: load_recipe(name) for name in parts}
    if not options.data:
        raise EvliveError("training needs photos or videos; name their folder with --data")
    import_extra("torch", "train")
    from trainer.process_group import ProcessGroup
    from trainer.train import train

    group = ProcessGroup()
    measured = _measured(options)
    for name, recipe in recipes.items():
        minutes = options.minutes and options.minutes * parts[name] / sum(parts.values())
        steps = options.steps or recipe.steps
        model = train(
            replace(recipe, steps=steps),
            options.data,
            options.output / Path(name).stem,
            _run_options(options, minutes),
            group,
            _command(name, steps, options.data, minutes),
            measured,
        )
        if model:
            _announce(model.folder)
        group.gather(None)  # the next recipe may start from this model
    group.close()


def _command(name: str, steps: int, data: Sequence[Path], minutes: float | None) -> str:
    """For the model's card, with names only: a card is published, and paths are private."""
    words = ["evlive-train", "train", Path(name).name, "--steps", str(steps)]
    words += [word for folder in data for word in ("--data", folder.resolve().name)]
    words += ["--minutes", f"{minutes:g}"] if minutes else []
    return shlex.join(words)


def _announce(folder: Path, flag: str = "--model") -> None:
    tell(f"done; use the model with: evlive {flag} {shlex.quote(str(folder))}")


def _add_interpolation(parser: argparse.ArgumentParser) -> None:
    _add_stage_options(parser, "runs/between")
    parser.set_defaults(command=_interpolation)


def _add_hdr(parser: argparse.ArgumentParser) -> None:
    _add_stage_options(parser, "runs/hdr")
    parser.set_defaults(command=_hdr)


def _add_stage_options(parser: argparse.ArgumentParser, folder: str) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(folder),
        metavar="FOLDER",
        help=f"where to write the checkpoint and the folder `model` (default: {folder})",
    )
    parser.add_argument("--clips", type=count, metavar="N", help="how many clips to simulate")
    parser.add_argument("--batch", type=count, metavar="N", help="examples in each process's step")
    parser.add_argument(
        "--start-from",
        type=Path,
        metavar="FOLDER",
        help="begin with the weights of this model folder (default: random ones)",
    )
    _add_run_options(parser, with_sensor=False)


def _interpolation(options: argparse.Namespace) -> None:
    _check_stage(options)
    from trainer.interpolation.task import InterpolationRecipe, train_interpolator

    _train_stage(options, InterpolationRecipe(), train_interpolator, "--interpolator")


def _hdr(options: argparse.Namespace) -> None:
    _check_stage(options)
    from trainer.hdr.task import HdrRecipe, train_hdr

    _train_stage(options, HdrRecipe(), train_hdr, "--hdr --hdr-model")


def _check_stage(options: argparse.Namespace) -> None:
    if not options.data:
        raise EvliveError("training needs photos; name their folder with --data")
    import_extra("torch", "train")


def _train_stage(
    options: argparse.Namespace, usual: Any, train: Callable[..., Path | None], flag: str
) -> None:
    from trainer.process_group import ProcessGroup

    chosen = {name: vars(options)[name] for name in ("steps", "clips", "batch")}
    recipe = replace(usual, **{name: each for name, each in chosen.items() if each})
    run_options, group = _run_options(options, options.minutes), ProcessGroup()
    if folder := train(
        recipe, options.data, options.output, run_options, group, options.start_from
    ):
        _announce(folder, flag)
    group.close()


def _add_finetune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recordings", type=Path, nargs="+", metavar="REC", help="recordings from your camera"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="where to write the checkpoint and the folder `model`",
    )
    add_config_options(
        parser,
        ["model", "scale", "size", *option_names(Section.SOURCE, Section.TIMING)],
        model="the network to start from: evtexture++ (the default), efsr-net or a model's folder",
        size="the size of the network (default: live)",
    )
    _add_run_options(parser)
    parser.set_defaults(command=_finetune)


def _finetune(options: argparse.Namespace) -> None:
    config = config_of(options)
    import_extra("torch", "train")
    from evlive.models.catalogue import check_is_network, find_model
    from trainer.data.passages import RealInput
    from trainer.finetune import DEFAULT_STEPS, Material, finetune
    from trainer.process_group import ProcessGroup

    check_is_network(str(config.model))
    model = find_model(str(config.model), config.scale, config.size)
    inputs = [
        RealInput(path, config.camera, config.bits, config.bayer) for path in options.recordings
    ]
    material = Material(
        inputs, _known_timing(config, options.calibration), options.data or (), _measured(options)
    )
    steps = options.steps or DEFAULT_STEPS
    run_options = _run_options(options, options.minutes)
    group = ProcessGroup()
    if result := finetune(model, material, options.output, steps, run_options, group, tell):
        _announce(result.folder)
    group.close()


def _known_timing(config: Config, sensor_file: Path | None) -> "Timing":
    from evlive.calibration_files.sensor import read_sensor
    from evlive.engine.timing.timing import Timing

    return Timing.stated(config, read_sensor(sensor_file) if sensor_file else None)


def _add_simulate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, metavar="IN", help="the photo, video or folder of frames to film"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="the folder or the .aedat4 file to write",
    )
    parser.add_argument(
        "--sensor",
        type=resolution,
        default=(346, 260),
        metavar="WxH",
        help="the sensor's resolution (default: 346x260)",
    )
    parser.add_argument(
        "--scale",
        type=int,
        choices=(2, 4, 8),
        default=4,
        help="how much finer the ground truth is than the sensor (default: 4)",
    )
    parser.add_argument(
        "--frames",
        type=count,
        metavar="N",
        help="how many frames to film (default: 50 of a photo, and all of a video)",
    )
    parser.add_argument(
        "--speed",
        type=not_negative,
        default=1.0,
        metavar="PIXELS",
        help="how far the camera moves over a photo in each frame (default: 1)",
    )
    parser.add_argument(
        "--exposure",
        type=not_negative,
        default=6.0,
        metavar="MS",
        help="the exposure of each frame (default: 6)",
    )
    parser.add_argument(
        "--frame-interval",
        type=positive,
        default=40.0,
        metavar="MS",
        help="the time between frames (default: 40)",
    )
    parser.add_argument(
        "--gain",
        type=positive,
        default=1.0,
        metavar="FACTOR",
        help="how much brighter the scene is than the frames can hold (default: 1)",
    )
    _add_sensor_file(parser)
    parser.add_argument(
        "--seed",
        type=count,
        default=1,
        metavar="N",
        help="the seed of the sensor's noise (default: 1)",
    )
    parser.set_defaults(command=_simulate)


def _simulate(options: argparse.Namespace) -> None:
    from evlive.simulator.filming import Shutter
    from evlive.simulator.sensor import SensorProfile
    from trainer.simulate import Take, ground_truth_folder, simulate

    shutter = Shutter(round(1000 * options.frame_interval), round(1000 * options.exposure))
    if shutter.exposure_us >= shutter.period_us - 1:
        options.parser.error("the exposure must be shorter than the frame interval")
    if min(options.sensor) < 16 or options.speed > 100:
        options.parser.error(
            "the sensor needs 16 pixels a side or more, and the speed is at most 100"
        )
    profile = SensorProfile(**_measured(options) or {})  # type: ignore[arg-type]
    take = Take(
        options.sensor, options.scale, shutter, profile, options.frames, options.speed, options.seed
    )
    path = simulate(options.source, options.output, replace(take, gain=options.gain))
    tell(f"wrote {path}, with its ground truth in {ground_truth_folder(path)}")
