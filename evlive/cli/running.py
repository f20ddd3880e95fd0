"""How all three programs parse, fail and stop."""

import argparse
import math
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from evlive.errors import EvliveError, is_out_of_memory, one_line

FAILED, WRONG_CALL, INTERRUPTED = 1, 2, 130


class StoreOnce(argparse.Action):
    """Refuses a second, different value, which would silently replace the first."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        earlier = vars(namespace).setdefault("given", {}).setdefault(self.dest, values)
        if earlier != values:
            parser.error(f"{option_string} takes one value, but was given {earlier} and {values}")
        setattr(namespace, self.dest, values)


class Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.register("action", None, StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(WRONG_CALL, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def printable(text: str) -> str:
    """Names from files and devices must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def not_negative(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < 1e9:
        raise argparse.ArgumentTypeError(f"{text} is not a number such as 2 or 0.5")
    return number


def positive(text: str) -> float:
    if not (number := not_negative(text)):
        raise argparse.ArgumentTypeError("must be more than 0")
    return number


def count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)


def resolution(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    if len(sides) != 2 or not all(
        side.strip().isdecimal() and 2 <= int(side) <= 2048 for side in sides
    ):
        raise argparse.ArgumentTypeError(f"{text} is not two numbers from 2 to 2048, such as 9x6")
    return int(sides[0]), int(sides[1])


def run(parser: Parser, arguments: Sequence[str] | None = None) -> int:
    """Call the `command` that the parser sets, and turn its failures into one line."""
    parser.set_defaults(parser=parser)  # for commands that find a wrong call
    options = parser.parse_args(arguments)
    # OpenCV and its FFmpeg would print their own complaints around that line.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    program = parser.prog.split()[0]
    # Stop as cleanly as on Ctrl-C, unless told to carry on, as by nohup.
    stops = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    before = {
        stop: signal.signal(stop, signal.default_int_handler)
        for stop in stops
        if signal.getsignal(stop) != signal.SIG_IGN
    }
    try:
        return options.command(options) or 0
    except BrokenPipeError:
        return FAILED
    except Exception as error:
        if not (isinstance(error, EvliveError | OSError) or is_out_of_memory(error)):
            raise
        tell(f"{program}: {one_line(error)}")
        return FAILED
    except KeyboardInterrupt as interrupt:
        tell("; ".join([f"{program}: interrupted", *getattr(interrupt, "__notes__", ())]))
        return INTERRUPTED
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
