"""Drives a DAVIS through dv-processing, and words its failures."""

import math
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from operator import attrgetter
from typing import Any

import numpy as np

from evlive.cameras.settings import FILTER_UNIT_MS, CameraSettings
from evlive.errors import EvliveError, one_line
from evlive.packets import (
    EVENT,
    IMU,
    IMU_VALUES,
    TRIGGER,
    Frame,
    Packet,
    Readings,
    Size,
    valid_events,
)

MODELS = {"davis346": "Davis346", "davis240c": "Davis240"}  # and how their bias calls are named
# The tag serves whoever sits at the machine, and the group those who come over SSH.
UDEV_RULE = (
    'SUBSYSTEM=="usb", ATTR{idVendor}=="152a", ATTR{idProduct}=="841[ab]", '
    'GROUP="video", MODE="0660", TAG+="uaccess"'
)
UDEV_CURE = (
    f"run: echo '{UDEV_RULE}' | sudo tee /etc/udev/rules.d/65-davis.rules "
    "&& sudo udevadm control --reload && sudo usermod -aG video $USER; "
    "then plug it in again, and over SSH log in again"
)
_imu_row = attrgetter("timestamp", *IMU_VALUES)


@dataclass(frozen=True)
class Plugged:
    serial: str

    @property
    def forbidden(self) -> bool:
        """Reading the serial number takes the same permission as using the camera."""
        return sys.platform == "linux" and not self.serial


def davis_class() -> Any:
    import dv_processing

    return dv_processing.io.camera.DAVIS


def plugged_in() -> list[Plugged]:
    return [Plugged(descriptor.serialNumber) for descriptor in davis_class().findDevices()]


def model_of(device: Any) -> str:
    return str(device.getSensorModel().name.lower())


def open_device(wanted: str | None) -> Any:
    """`wanted` is a model, a serial number, or None for any.

    Only an open camera tells its model.
    """
    model = wanted.lower() if wanted and wanted.lower() in MODELS else None
    serial = wanted.rpartition("_")[2] if wanted and not model else None
    others: list[str] = []
    refusal = None
    for descriptor in davis_class().findDevices():
        plugged = Plugged(descriptor.serialNumber)
        if serial and plugged.serial not in (serial, ""):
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
    family = MODELS.get(model_of(device))
    values: dict[str, Any] = {}
    millisecond = timedelta(milliseconds=1)
    readers: dict[str, Callable[[], Any]] = {
        "auto_exposure": lambda: device.getAutoExposure(),
        "exposure_ms": lambda: (
            None if device.getAutoExposure() else device.getExposureDuration() / millisecond or None
        ),
        "frame_interval_ms": lambda: device.getFrameInterval() / millisecond,
        "activity_filter_ms": lambda: device.getBackgroundActivityFilter() * FILTER_UNIT_MS,
        "refractory_filter_ms": lambda: device.getRefractoryPeriodFilter() * FILTER_UNIT_MS,
    }
    if family:
        read = getattr(device, f"get{family}BiasCoarseFine")
        known = getattr(davis_class(), f"{family}BiasCF")
        readers["biases"] = lambda: {name: tuple(read(known.__members__[name])) for name in biases}
    for name, reader in readers.items():
        with suppress(RuntimeError):
            values[name] = reader()
    return CameraSettings(**values)


def read_packets(device: Any, size: Size) -> list[Packet]:
    """Return a packet from each stream that has one."""
    arrived: list[Packet] = []
    if triggers := device.getNextTriggerBatch():
        marks = [(each.timestamp, each.type.value) for each in triggers]
        arrived.append(Readings(np.array(marks, TRIGGER)))
    if samples := device.getNextImuBatch():
        arrived.append(Readings(np.array([_imu_row(each) for each in samples], IMU)))
    if (store := device.getNextEventBatch()) is not None and not store.isEmpty():
        arrived.append(valid_events(store.numpy().view(EVENT), size))
    if (frame := device.getNextFrame()) is not None:
        exposure_us = round(frame.exposure.total_seconds() * 1e6)
        position = frame.positionX, frame.positionY
        arrived.append(Frame(np.array(frame.image), frame.timestamp, exposure_us, position))
    return arrived


def discard_backlog(device: Any) -> None:
    for stream in "TriggerBatch", "ImuBatch", "Frame", "EventBatch":
        while getattr(device, f"getNext{stream}")() is not None:
            pass


def _refusal(plugged: Plugged, error: Exception) -> EvliveError:
    text = str(error)
    name = f"the camera {plugged.serial}".strip()
    if "Flashy" in text:
        return EvliveError(f"{name} has old firmware; update it with iniVation's Flashy tool")
    if plugged.forbidden and "LIBUSB_ERROR_ACCESS" in text:
        return EvliveError(f"you have no permission to use {name}; {UDEV_CURE}")
    # Linux refuses to claim a camera that is in use; other systems refuse to open it.
    if "LIBUSB_ERROR_BUSY" in text or "LIBUSB_ERROR_ACCESS" in text:
        return EvliveError(f"{name} is busy; close the program that uses it, such as DV")
    return EvliveError(f"{name} does not open ({one_line(error)}); plug it in again")
