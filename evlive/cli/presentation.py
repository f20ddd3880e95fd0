"""The options that export and figure share: what is shown of a picture, and how."""

import argparse
from typing import TYPE_CHECKING

from evlive.cli.running import tell
from evlive.errors import EvliveError

if TYPE_CHECKING:
    from evlive.figures.crop import Crop
    from evlive.figures.tone_curve import ToneCurve
    from evlive.recordings.recording import Recording

AUTO = "auto"


def add_presentation_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("presentation")
    group.add_argument(
        "--crop",
        type=_crop,
        metavar="X,Y,W,H",
        help="keep only this part of the frame, given in the sensor's pixels",
    )
    group.add_argument(
        "--levels",
        type=_levels,
        nargs="?",
        const=AUTO,
        metavar="BLACK,WHITE[,GAMMA]",
        help="brighten the pictures for display; without numbers, or with auto, the tone curve "
        "is fitted to the frames",
    )
    group.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="TEXT",
        help="write your own label; give one for each picture, from left to right",
    )
    return group


def levels(
    options: argparse.Namespace, recording: "Recording", numbers: range
) -> "ToneCurve | None":
    from evlive.export.layout import fitted_levels

    return fitted_levels(recording, numbers, tell) if options.levels == AUTO else options.levels


def _crop(text: str) -> "Crop":
    from evlive.figures.crop import Crop

    numbers = [part.strip() for part in text.split(",")]
    if len(numbers) != 4 or not all(map(str.isdecimal, numbers)):
        raise argparse.ArgumentTypeError(f"{text} is not four whole numbers such as 120,80,64,48")
    return Crop(*map(int, numbers))


def _levels(text: str) -> "ToneCurve | str":
    from evlive.figures.tone_curve import ToneCurve

    if text == AUTO:
        return text
    try:
        black, white, *gamma = map(float, text.split(","))
        return ToneCurve(black, white, *gamma)
    except EvliveError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    except (ValueError, TypeError):
        raise argparse.ArgumentTypeError(f"{text} is not auto, or like 0,100,1.5") from None
