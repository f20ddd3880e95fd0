"""Publish live results to ROS 2 or show them in a browser, with no window."""

import argparse
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from evlive.cli import options as shared
from evlive.cli.running import tell
from evlive.config import option_names

if TYPE_CHECKING:
    from evlive.serve.server import ServeRequest

THIS_MACHINE = "127.0.0.1"
MAX_PORT = 65535


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recording",
        type=Path,
        nargs="?",
        metavar="RECORDING",
        help="a file or folder to play in real time; default: the DAVIS that is plugged in",
    )
    parser.add_argument(
        "--loop",
        action=argparse.BooleanOptionalAction,
        help="play the recording over and over (default: yes, but not with --ros2)",
    )
    browser = parser.add_argument_group("browser")
    browser.add_argument(
        "--http",
        type=_port,
        metavar="PORT",
        help="serve a page on this port; 0 picks a free one (the default without --ros2)",
    )
    browser.add_argument(
        "--host",
        metavar="ADDRESS",
        help=f"listen on this address; 0.0.0.0 is all of them (default: {THIS_MACHINE})",
    )
    ros = parser.add_argument_group("ROS 2")
    ros.add_argument(
        "--ros2", action="store_true", help="publish the image, its camera_info and the IMU"
    )
    ros.add_argument(
        "--ros2-input",
        type=_namespace,
        metavar="NAMESPACE",
        help="take the topics of a running driver, such as those in /davis",
    )
    ros.add_argument(
        "--ros2-network",
        action="store_true",
        help="reach nodes on other machines too (default: this machine only)",
    )
    shared.add_source_options(parser, option_names())
    parser.set_defaults(command=_serve)


def _serve(options: argparse.Namespace) -> None:
    request = _request(options)
    from evlive.serve.server import Server

    server = Server(request, tell)
    with suppress(KeyboardInterrupt), server:  # it is how a server is meant to end
        if server.url:
            print(server.url, flush=True)
        server.run()
    tell(server.summary)


def _request(options: argparse.Namespace) -> "ServeRequest":
    from evlive.serve.server import ServeRequest

    is_camera = not (options.recording or options.ros2_input)
    config = shared.source_config(options, for_file=not is_camera)
    settings = shared.camera_settings(options, for_file=not is_camera)
    has_page = options.http is not None or not options.ros2
    if option := config.look_ahead:
        options.parser.error(f"{option.flags[0]} needs later frames, so it is for export")
    wrong_calls = {
        "give one source: a recording, --camera or --ros2-input": options.ros2_input
        and (options.recording or config.camera),
        "--start and --loop are for a recording": not options.recording
        and (config.start or options.loop),
        "--host needs --http PORT": options.host and not has_page,
        "--ros2-network needs --ros2 or --ros2-input": options.ros2_network
        and not (options.ros2 or options.ros2_input),
    }
    for message, is_wrong in wrong_calls.items():
        if is_wrong:
            options.parser.error(message)
    return ServeRequest(
        config,
        options.recording,
        not options.ros2 if options.loop is None else options.loop,
        options.ros2_input,
        settings,
        (options.host or THIS_MACHINE, options.http or 0) if has_page else None,
        options.ros2,
        options.ros2_network,
    )


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= MAX_PORT):
        raise argparse.ArgumentTypeError(f"{text} is not a port from 0 to {MAX_PORT}")
    return int(text)


def _namespace(text: str) -> str:
    if not re.fullmatch(r"/|/?\w+(/\w+)*/?", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a ROS 2 namespace such as /davis")
    return f"/{text.strip('/')}"
