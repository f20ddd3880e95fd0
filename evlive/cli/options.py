"""The flags that several commands share: those of a `Config`, and a camera's settings."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evlive.cli.running import StoreOnce, not_negative
from evlive.config import OPTIONS, Config, Option, Section
from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.cameras.settings import CameraSettings

PREFIX = "config."  # keeps them apart from a command's own options of the same name
LIVE_HELP = {
    "camera": "davis346, davis240c, simulated or a serial number; "
    "with a stereo recording, which of its cameras to read",
    "exposure": "the exposure to set on a camera, or the one that a recording was filmed with",
}


def add_config_options(parser: argparse.ArgumentParser, names: Iterable[str], **helps: str) -> None:
    """Add the flags of these options. `helps` replace their usual descriptions."""
    chosen = [OPTIONS[name] for name in names]
    groups = {each: parser.add_argument_group(each.value) for each in Section}
    for option in chosen:
        how: dict[str, Any] = {"action": "store_const", "const": not option.default}
        if not option.is_switch:
            how = {"action": _StoreChecked, "option": option, "metavar": option.type.metavar}
        text = helps.get(option.name, option.help)
        groups[option.section].add_argument(
            *option.flags, dest=PREFIX + option.name, help=text, **how
        )


class _StoreChecked(StoreOnce):
    def __init__(self, option: Option, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._option = option

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        option = self._option
        try:
            value = option.parsed(values, option.flags[0])
        except EvliveError as error:
            parser.error(str(error))
        if option.type.repeats:
            setattr(namespace, self.dest, (*(getattr(namespace, self.dest) or ()), *value))
        else:
            super().__call__(parser, namespace, value, option_string)


def config_of(options: argparse.Namespace) -> Config:
    try:
        return Config(**given_options(options))
    except EvliveError as error:
        options.parser.error(str(error))
        raise


def given_options(options: argparse.Namespace) -> dict[str, Any]:
    """Return the options of a `Config` that were typed, even with their default values."""
    values = {name: getattr(options, PREFIX + name, None) for name in OPTIONS}
    return {name: value for name, value in values.items() if value is not None}


def add_source_options(parser: argparse.ArgumentParser, names: Iterable[str] = ()) -> None:
    """For a command that can open a camera: these options of a `Config`, and the settings."""
    add_config_options(parser, dict.fromkeys([*names, *LIVE_HELP]), **LIVE_HELP)
    group = parser.add_argument_group("camera settings")
    group.add_argument(
        "--profile",
        type=Path,
        metavar="FILE",
        help="load saved camera settings, which the other options override",
    )
    group.add_argument(
        "--auto-exposure",
        action=argparse.BooleanOptionalAction,
        help="let the camera choose its exposure",
    )
    group.add_argument(
        "--frame-interval",
        type=not_negative,
        metavar="MS",
        help="the time between frames: 40 gives 25 a second, and 0 as many as possible",
    )
    group.add_argument(
        "--bias",
        type=_bias,
        action="append",
        default=[],
        metavar="NAME=COARSE,FINE",
        help="set one of the sensor's biases, such as On=5,255; repeat it for more",
    )
    group.add_argument(
        "--activity-filter",
        type=not_negative,
        metavar="MS",
        help="the time span of the camera's background-activity filter; 0 turns it off",
    )
    group.add_argument(
        "--refractory-filter",
        type=not_negative,
        metavar="MS",
        help="the time span of the camera's refractory filter; 0 turns it off",
    )


def camera_settings(options: argparse.Namespace, for_file: bool = False) -> "CameraSettings":
    from evlive.cameras.settings import CameraSettings

    exposure = config_of(options).exposure
    if exposure and options.auto_exposure is not None:
        options.parser.error("give either --exposure or --auto-exposure, not both")
    typed = CameraSettings(
        None if for_file else exposure,
        options.auto_exposure,
        options.frame_interval,
        options.activity_filter,
        options.refractory_filter,
        dict(options.bias),
    )
    settings = (
        CameraSettings.load(options.profile) if options.profile else CameraSettings()
    ).updated(typed)
    if for_file and settings.given():
        options.parser.error("camera settings cannot change a recording")
    return settings


def source_config(options: argparse.Namespace, for_file: bool) -> Config:
    """A camera is set to --exposure and states it in each frame, so it is no correction there."""
    config = config_of(options)
    return config if for_file else config.without("exposure")


def _bias(text: str) -> tuple[str, tuple[int, int]]:
    name, _, values = text.partition("=")
    try:
        coarse, fine = map(int, values.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not like On=5,255") from None
    return name.strip(), (coarse, fine)
