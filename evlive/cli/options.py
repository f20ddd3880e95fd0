"""Options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli.running import not_negative, positive, signed
from evlive.models.architectures import SIZES

if TYPE_CHECKING:
    from evlive.calibration_files.use import CalibrationRequest
    from evlive.cameras.settings import CameraSettings
    from evlive.engine.methods.loading import ModelRequest
    from evlive.engine.timing.timing import Timing


def add_model_options(
    parser: argparse.ArgumentParser, with_backend: bool = True, with_model: bool = True
) -> None:
    group = parser.add_argument_group("model")
    if with_model:
        group.add_argument(
            "--model", help="evtexture++ (default), efsr-net, bicubic, edi, or a model's folder"
        )
    group.add_argument(
        "--scale",
        type=int,
        choices=(2, 4, 8),
        metavar="{2,4}",
        help="default: 4, or a model folder's own",
    )
    group.add_argument(
        "--size",
        choices=SIZES,
        help="default: base on a GPU where it has weights, else live",
    )
    group.add_argument(
        "--sharpen",
        type=_share,
        metavar="0..1",
        help="how much of the lens's blur to remove; default: it follows the blur measured",
    )
    if with_backend:
        group.add_argument(
            "--backend",
            choices=("auto", "tensorrt", "cuda", "cpu"),
            default="auto",
            help="default: the fastest that passes its self-check",
        )


def model_request(options: argparse.Namespace) -> "ModelRequest":
    from evlive.engine.methods.loading import ModelRequest

    return ModelRequest(
        options.model or ModelRequest.model,
        options.scale,
        options.size,
        options.backend,
        options.sharpen,
        getattr(options, "two_way", False),
    )


def _share(text: str) -> float:
    value = not_negative(text)
    if value > 1:
        raise argparse.ArgumentTypeError(f"{text} is not from 0 to 1")
    return value


def add_recording_options(parser: argparse.ArgumentParser, with_exposure: bool = False) -> None:
    """The camera's options bring --exposure too; a command without them asks for it here."""
    group = parser.add_argument_group("recordings", "each is measured where it is left out")
    if with_exposure:
        group.add_argument("--exposure", type=positive, metavar="MS", help="in milliseconds")
    add_timing_options(group)
    add_frame_options(group)


def add_timing_options(group: "argparse._ActionsContainer") -> None:
    group.add_argument(
        "--event-offset", type=signed, metavar="MS", help="positive where the events are late"
    )
    group.add_argument("--polarity", choices=("normal", "inverted"))
    group.add_argument(
        "--event-flip",
        choices=("none", "x", "y", "xy"),
        help="the axes along which the events are mirrored against the frames",
    )


def add_frame_options(group: "argparse._ActionsContainer") -> None:
    group.add_argument(
        "--bits", type=int, choices=range(8, 17), metavar="N", help="used in 16-bit frames"
    )
    group.add_argument(
        "--bayer",
        type=str.lower,
        choices=("rggb", "bggr", "grbg", "gbrg", "none"),
        help="the colours of a raw frame's top left four pixels",
    )


def timing(options: argparse.Namespace, for_file: bool = True) -> "Timing":
    """A camera is set to --exposure, and states it in each frame."""
    from evlive.engine.timing.timing import Timing

    exposure_ms = options.exposure if for_file else None
    return Timing.stated(exposure_ms, options.event_offset, options.polarity, options.event_flip)


def add_camera_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("camera")
    group.add_argument(
        "--camera",
        help="davis346, davis240c, simulated or a serial number; with a stereo file, which camera",
    )
    group.add_argument(
        "--profile",
        type=Path,
        metavar="FILE",
        help="saved camera settings, which the options below override",
    )
    exposure = group.add_mutually_exclusive_group()
    exposure.add_argument(
        "--exposure",
        type=positive,
        metavar="MS",
        help="in milliseconds; with a recording, the one that it was filmed with",
    )
    exposure.add_argument("--auto-exposure", action=argparse.BooleanOptionalAction)
    group.add_argument(
        "--frame-interval",
        type=not_negative,
        metavar="MS",
        help="40 gives 25 frames a second; 0 is as fast as it can",
    )
    group.add_argument(
        "--bias",
        type=_bias,
        action="append",
        default=[],
        metavar="NAME=COARSE,FINE",
        help="such as On=5,255; may be repeated",
    )
    group.add_argument(
        "--activity-filter",
        type=not_negative,
        metavar="MS",
        help="the camera's background-activity filter; 0 is off",
    )
    group.add_argument(
        "--refractory-filter",
        type=not_negative,
        metavar="MS",
        help="the camera's refractory filter; 0 is off",
    )


def camera_settings(options: argparse.Namespace, for_file: bool = False) -> "CameraSettings":
    from evlive.cameras.settings import CameraSettings

    typed = CameraSettings(
        None if for_file else options.exposure,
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


def _bias(text: str) -> tuple[str, tuple[int, int]]:
    name, _, values = text.partition("=")
    try:
        coarse, fine = map(int, values.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not like On=5,255") from None
    return name.strip(), (coarse, fine)


def add_calibration_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("calibration")
    group.add_argument(
        "--calibration",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a lens or sensor file; may be repeated",
    )
    group.add_argument(
        "--calibration-camera", metavar="NAME", help="which of a lens file's cameras"
    )
    group.add_argument("--undistort", action="store_true", help="rectify after super-resolution")


def calibration_request(options: argparse.Namespace) -> "CalibrationRequest":
    from evlive.calibration_files.use import CalibrationRequest

    return CalibrationRequest(
        tuple(options.calibration), options.undistort, options.calibration_camera
    )
