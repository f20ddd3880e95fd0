"""A DAVIS as a source, which outlasts being unplugged."""

import time
from collections.abc import Iterator
from contextlib import suppress
from threading import Lock
from typing import Any

from evlive.cameras import davis
from evlive.cameras.base import LiveSource
from evlive.cameras.health import HealthWatch
from evlive.cameras.settings import CameraSettings
from evlive.errors import EvliveError
from evlive.packets import Notice, Packet
from evlive.source import SourceInfo

RECONNECT_SECONDS = 0.5
# Longer than the longest frame interval. A camera that is silent for this long is opened anew.
WATCHDOG_SECONDS = 10.0
SHOWN_BIASES = "Diff", "On", "Off", "Refractory", "Photoreceptor"


class ConnectedCamera(LiveSource):
    def __init__(self, wanted: str | None = None) -> None:
        self._lock = Lock()  # settings come from another thread than the one that reads
        self._device: Any = davis.open_device(wanted)
        self._serial = self._device.getSerialNumber()
        name = self._device.getCameraName()
        width, height = self._device.getEventResolution()
        self.info = SourceInfo(name, name, (width, height))
        self._watch = HealthWatch(time.monotonic())
        self._closed = False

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
            self._device = None
            self._closed = True

    def packets(self) -> Iterator[Packet | None]:
        """They start now: what came while nobody listened, as a model loaded, is left out."""
        with self._lock, suppress(RuntimeError):
            self._watch = HealthWatch(time.monotonic())
            if self._device is not None:
                davis.discard_backlog(self._device)
        while not self._closed:
            now = time.monotonic()
            with self._lock:
                running, arrived = self._read(now)
            yield from arrived
            if arrived:
                continue
            yield from self._watch.idle(now)
            if running and self._watch.silent_for(now) < WATCHDOG_SECONDS:
                yield None
            elif not self._closed:
                yield from self._reconnect()

    def _read(self, now: float) -> tuple[bool, list[Packet]]:
        """Return whether the camera still runs, and what has come, with its notices."""
        if self._device is None:
            return False, []
        try:
            running = self._device.isRunning()  # asked first, so that its last packets are taken
            packets = davis.read_packets(self._device, self.info.size)
            arrived: list[Packet] = [*self._watch.check_clock(self._device.getTimestampOffset())]
        except RuntimeError:
            return False, []
        for packet in packets:
            arrived += [*self._watch.check(packet, now), packet]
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
            self._device = device
            self._watch = HealthWatch(time.monotonic())
        yield Notice("reconnected", f"{self.info.label} is back")
        try:
            self.configure(self.settings)
        except EvliveError as error:
            yield Notice("note", str(error))
