"""Check cameras, USB permission, display, GPU and back ends, and name the cure for each fault."""

import argparse
from collections.abc import Callable
from functools import partial

from evlive.cli.running import FAILED, printable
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
        passed, text = True, check()
    except (EvliveError, OSError, RuntimeError) as error:
        passed, text = False, one_line(error)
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
    import shutil
    import subprocess

    if not shutil.which("nvidia-smi"):
        raise EvliveError(
            "no NVIDIA driver is installed; with an NVIDIA card, install version 580 or newer"
        )
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise EvliveError(
            "the NVIDIA driver does not answer; restart the machine, or install the driver again"
        )
    return "; ".join(answer.stdout.strip().splitlines())


def _backend(name: str) -> str:
    from evlive.backends.choice import choose_backend
    from evlive.models.catalogue import DEFAULT_MODEL, find_model

    choice = choose_backend(name, partial(find_model, DEFAULT_MODEL, None, None))
    return f"passes the self-check of {choice.model.name} in {choice.precision}"
