"""Finds and opens a DAVIS through dv-processing, and words its failures."""

import math
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from evlive.cameras.settings import FILTER_UNIT_MS, CameraSettings
from evlive.errors import EvliveError, one_line

MODELS = {"davis346": "Davis346", "davis240c": "Davis240"}  # and how their bias calls are named
UDEV_RULE = 'SUBSYSTEM=="usb", ATTR{idVendor}=="152a", ATTR{idProduct}=="841[ab]", TAG+="uaccess"'
UDEV_CURE = (
    f"run: echo '{UDEV_RULE}' | sudo tee /etc/udev/rules.d/65-davis.rules "
    "&& sudo udevadm control --reload; then plug it in again"
)
USB_DEVICES = Path("/dev/bus/usb")


@dataclass(frozen=True)
class Plugged:
    serial: str
    node: Path  # its device file, on Linux

    @property
    def forbidden(self) -> bool:
        return self.node.exists() and not os.access(self.node, os.R_OK | os.W_OK)


def davis_class() -> Any:
    import dv_processing

    return dv_processing.io.camera.DAVIS


def plugged_in() -> list[Plugged]:
    return [_plugged(descriptor) for descriptor in davis_class().findDevices()]


def model_of(device: Any) -> str:
    return str(device.getSensorModel().name.lower())


def open_device(wanted: str | None) -> Any:
    """`wanted` is a model, a serial number, or None for any.

    Only an open camera tells its model.
    """
    model = wanted.lower() if wanted and wanted.lower() in MODELS else None
    descriptors, others, refusal = davis_class().findDevices(), [], None
    for descriptor in descriptors:
        plugged = _plugged(descriptor)
        # Without permission the serial number cannot be read either.
        if (
            wanted
            and not model
            and plugged.serial != wanted.rpartition("_")[2]
            and not plugged.forbidden
        ):
            others.append(f"serial number {plugged.serial}")
            continue
        try:
            device = davis_class()(descriptor)
        except (RuntimeError, IndexError) as error:
            refusal = refusal or _refusal(plugged, error)
            continue
        if model in (None, model_of(device)):
            return device
        others.append(f"a {model_of(device)} with serial number {plugged.serial}")
        del device  # the only way to close it
    found = f"found {', '.join(others)}" if others else "plug it in, or try --camera simulated"
    raise refusal or EvliveError(f"no camera {wanted or 'of the DAVIS kind'} is connected; {found}")


def apply_settings(device: Any, settings: CameraSettings) -> None:
    """Apply all that the camera takes, and then raise if it refused any."""
    family = MODELS.get(model_of(device))
    known = getattr(davis_class(), f"{family}BiasCF").__members__ if family else {}
    biases = {name.lower(): bias for name, bias in known.items()}
    lacking = [name for name in settings.biases if name.lower() not in biases]
    calls: list[tuple[str, str, tuple[Any, ...]]] = []
    if settings.auto_exposure is not None or settings.exposure_ms is not None:
        calls.append(("auto-exposure", "setAutoExposure", (bool(settings.auto_exposure),)))
    for what, method, value in (
        ("the exposure", "setExposureDuration", settings.exposure_ms),
        ("the frame interval", "setFrameInterval", settings.frame_interval_ms),
    ):
        if value is not None:
            calls.append((what, method, (timedelta(milliseconds=value),)))
    for name, values in settings.biases.items():
        if name in lacking:
            continue
        calls.append(
            (f"bias {name}", f"set{family}BiasCoarseFine", (biases[name.lower()], *values))
        )
    for what, method, value in (
        ("the activity filter", "setBackgroundActivityFilter", settings.activity_filter_ms),
        ("the refractory filter", "setRefractoryPeriodFilter", settings.refractory_filter_ms),
    ):
        if value is not None:
            calls.append((what, method, (math.ceil(value / FILTER_UNIT_MS),)))
    refused = [f"{name} (no bias {name} among {', '.join(known)})" for name in lacking]
    for what, method, arguments in calls:
        try:
            getattr(device, method)(*arguments)
        except (RuntimeError, ValueError) as error:
            refused.append(f"{what} ({one_line(error)})")
    if refused:
        raise EvliveError(f"the {model_of(device)} refuses {', '.join(refused)}")


def read_settings(device: Any, biases: Iterable[str]) -> CameraSettings:
    """Return what the camera runs with. What it cannot tell is left at None."""
    family, values = MODELS.get(model_of(device)), dict[str, Any]()
    millisecond = timedelta(milliseconds=1)
    readers: dict[str, Callable[[], Any]] = {
        "auto_exposure": lambda: device.getAutoExposure(),
        "exposure_ms": lambda: (
            None if device.getAutoExposure() else device.getExposureDuration() / millisecond or None
        ),
        "frame_interval_ms": lambda: device.getFrameInterval() / millisecond or None,
        "activity_filter_ms": lambda: device.getBackgroundActivityFilter() * FILTER_UNIT_MS,
        "refractory_filter_ms": lambda: device.getRefractoryPeriodFilter() * FILTER_UNIT_MS,
    }
    if family:
        read, known = (
            getattr(device, f"get{family}BiasCoarseFine"),
            getattr(davis_class(), f"{family}BiasCF"),
        )
        readers["biases"] = lambda: {name: tuple(read(known.__members__[name])) for name in biases}
    for name, reader in readers.items():
        with suppress(RuntimeError):
            values[name] = reader()
    return CameraSettings(**values)


def _plugged(descriptor: Any) -> Plugged:
    return Plugged(
        descriptor.serialNumber,
        USB_DEVICES / f"{descriptor.busNumber:03}/{descriptor.devAddress:03}",
    )


def _refusal(plugged: Plugged, error: Exception) -> EvliveError:
    text, name = str(error), f"the camera {plugged.serial}".strip()
    if "Flashy" in text:
        return EvliveError(f"{name} has old firmware; update it with iniVation's Flashy tool")
    if plugged.forbidden:
        return EvliveError(f"you have no permission to use {name}; {UDEV_CURE}")
    if "Failed to open USB device" in text:
        return EvliveError(f"{name} is busy; close the program that uses it, such as DV")
    return EvliveError(f"{name} does not open ({one_line(error)}); plug it in again")
