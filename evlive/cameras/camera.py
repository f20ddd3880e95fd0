"""A DAVIS as a source, which outlasts being unplugged."""

import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Any

import numpy as np

from evlive.cameras import davis
from evlive.cameras.base import LiveSource
from evlive.cameras.health import HealthWatch
from evlive.cameras.settings import CameraSettings
from evlive.errors import EvliveError
from evlive.packets import EVENT, IMU, TRIGGER, Frame, Notice, Packet, Readings, sound_events
from evlive.source import SourceInfo

RECONNECT_SECONDS = 0.5
# Longer than the longest frame interval. A camera that is silent for this long is opened anew.
WATCHDOG_SECONDS = 10.0
SHOWN_BIASES = "Diff", "On", "Off", "Refractory", "Photoreceptor"


class Camera(LiveSource):
    def __init__(self, wanted: str | None = None) -> None:
        self._lock = Lock()  # settings come from another thread than the one that reads
        self._device: Any = davis.open_device(wanted)
        self._serial = self._device.getSerialNumber()
        name, (width, height) = self._device.getCameraName(), self._device.getEventResolution()
        self.info = SourceInfo(name, name, (width, height))
        self._watch, self._closed = HealthWatch(time.monotonic()), False

    def configure(self, settings: CameraSettings) -> None:
        with self._lock:
            if self._device is None:
                raise EvliveError("the camera is unplugged; plug it in to change its settings")
            self._watch.expect_new_rate()
            # What it takes is set even if some fail.
            self.settings = self.settings.updated(settings)
            davis.apply_settings(self._device, settings)

    def current_settings(self) -> CameraSettings:
        with self._lock:
            return (
                self.settings
                if self._device is None
                else davis.read_settings(self._device, SHOWN_BIASES)
            )

    def close(self) -> None:
        with self._lock:
            self._device, self._closed = None, True

    def packets(self) -> Iterator[Packet | None]:
        while not self._closed:
            now = time.monotonic()
            with self._lock:
                if self._device is None:
                    return
                running, arrived = self._read()
            for packet in arrived:
                yield from self._watch.check(packet, now)
                yield packet
            if arrived:
                continue
            yield from self._watch.idle(now)
            if running and self._watch.silent_for(now) < WATCHDOG_SECONDS:
                yield None
            else:
                yield from self._reconnect()

    def _read(self) -> tuple[bool, list[Packet]]:
        """Return whether the camera still runs, and a packet from each stream that has one."""
        device, arrived = self._device, list[Packet]()
        try:
            running = device.isRunning()  # asked first, so that its last packets are still taken
            if triggers := device.getNextTriggerBatch():
                arrived.append(
                    Readings(
                        np.array([(each.timestamp, each.type.value) for each in triggers], TRIGGER)
                    )
                )
            if samples := device.getNextImuBatch():
                rows = [tuple(getattr(each, name) for name in IMU.names or ()) for each in samples]
                arrived.append(Readings(np.array(rows, IMU)))
            if (store := device.getNextEventBatch()) is not None and not store.isEmpty():
                arrived.append(sound_events(store.numpy().view(EVENT), self.info.size))
            if (frame := device.getNextFrame()) is not None:
                exposure_us = round(frame.exposure.total_seconds() * 1e6)
                arrived.append(
                    Frame(
                        np.array(frame.image),
                        frame.timestamp,
                        exposure_us,
                        (frame.positionX, frame.positionY),
                    )
                )
        except RuntimeError:
            running = False
        return running, arrived

    def _reconnect(self) -> Iterator[Packet | None]:
        with self._lock:
            self._device = None
        yield Notice("unplugged", f"{self.info.label} is unplugged; waiting for it to come back")
        device = None
        while device is None:
            retry_at = time.monotonic() + RECONNECT_SECONDS
            while time.monotonic() < retry_at:
                yield None
            if self._closed:
                return
            with suppress(EvliveError):
                device = davis.open_device(self._serial)
        with self._lock:
            self._device, self._watch = device, HealthWatch(time.monotonic())
        yield Notice("reconnected", f"{self.info.label} is back")
        try:
            self.configure(self.settings)
        except EvliveError as error:
            yield Notice("note", str(error))
