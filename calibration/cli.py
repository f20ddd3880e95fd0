"""`evlive-calibrate`."""

from collections.abc import Sequence

from calibration.commands import convert, lens, sensor
from evlive.cli.running import Parser, run

COMMANDS = {"lens": lens, "sensor": sensor, "convert": convert}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog="evlive-calibrate", description="Measure a camera's lens and sensor.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        command.configure(
            commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    return run(parser, arguments)
