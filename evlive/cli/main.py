"""`evlive`: the viewer, unless the first word names another command."""

import sys
from argparse import RawDescriptionHelpFormatter
from collections.abc import Sequence

from evlive import __version__
from evlive.cli import bench, doctor, export, figure, info, record, serve, view
from evlive.cli.running import Parser, run

COMMANDS = {
    "export": export,
    "figure": figure,
    "record": record,
    "serve": serve,
    "info": info,
    "bench": bench,
    "doctor": doctor,
}


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words and words[0] in COMMANDS:
        name = words.pop(0)
        parser = Parser(prog=f"evlive {name}", description=COMMANDS[name].__doc__)
        COMMANDS[name].configure(parser)
        return run(parser, words)
    others = "".join(f"\n  evlive {name:8}{command.__doc__}" for name, command in COMMANDS.items())
    parser = Parser(
        prog="evlive",
        description=view.__doc__,
        epilog=f"other commands, each with its own --help:{others}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"evlive {__version__}")
    view.configure(parser)
    return run(parser, words)
