"""Check the camera, the display and the GPU, and say how to fix what does not work."""

import argparse
from collections.abc import Callable
from functools import partial

from evlive.cli.running import FAILED, printable
from evlive.config import DEFAULT_MODEL
from evlive.errors import EvliveError, one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(command=_doctor)


def _doctor(_: argparse.Namespace) -> int:
    """Fails only if no back end runs, as every other part has its uses without the rest."""
    from evlive.backends.choice import BACKENDS
    from evlive.viewer.qt.display import check_display

    _report("camera", _cameras)
    _report("USB permission", _permission)
    _report("display", check_display)
    _report("GPU and driver", _gpu)
    running = [_report(f"back end {name}", partial(_backend, name)) for name in BACKENDS]
    return 0 if any(running) else FAILED


def _report(subject: str, check: Callable[[], str]) -> bool:
    try:
        text = check()
        passed = True
    except (EvliveError, OSError, RuntimeError) as error:
        text = one_line(error)
        passed = False
    print(f"{'ok' if passed else '--':3}{subject:19}{printable(text)}", flush=True)
    return passed


def _cameras() -> str:
    from evlive.cameras.davis import open_device, plugged_in

    serials = [each.serial for each in plugged_in()] or [""]
    return ", ".join(open_device(serial).getCameraName() for serial in serials)


def _permission() -> str:
    from evlive.cameras.davis import UDEV_CURE, plugged_in

    cameras = plugged_in()
    if not cameras:
        raise EvliveError(f"unknown without a camera; if one is refused, {UDEV_CURE}")
    if any(each.forbidden for each in cameras):
        raise EvliveError(f"denied; {UDEV_CURE}")
    return "granted"


def _gpu() -> str:
    from evlive.backends import nvidia

    try:
        return nvidia.find_driver().describe()
    except nvidia.NoDriverError as error:
        newest = nvidia.ADVISED_DRIVER[13]
        raise EvliveError(
            f"{error}; with an NVIDIA card, install version {newest} or newer"
        ) from None


def _backend(name: str) -> str:
    from evlive.backends.choice import choose_backend
    from evlive.models.catalogue import find_model

    choice = choose_backend(name, partial(find_model, DEFAULT_MODEL, None, None))
    return f"passes the self-check of {choice.model.name} in {choice.precision}"
