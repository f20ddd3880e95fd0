"""A stand-in for dv-processing's DAVIS class. It gives real dv objects, at a real pace.

Its defaults, errors and rings follow the real class on a make-believe USB camera; see `usb.py`.
"""

import time
import weakref
from collections import deque
from dataclasses import dataclass, field
from datetime import timedelta
from typing import ClassVar

import dv_processing as dv
import numpy as np

from tests.support.files import EPOCH_US, random_events, texture

REAL = dv.io.camera.DAVIS
SIZES = {"DAVIS346": (346, 260), "DAVIS240C": (240, 180)}
PACKET_US = 10_000
PERIOD_US = 40_000
EVENTS_PER_PACKET = 50
RING_PACKETS = 256


def native_error(text):
    return f"usb_device.hpp(568): USBDevice()\nRuntimeError: {text}\nStacktrace:\n 0# x"


DENIED_ERROR = native_error("Failed to open USB device. Error code: LIBUSB_ERROR_ACCESS.")
BUSY_ERROR = native_error("Failed to claim USB interface 0. Error code: LIBUSB_ERROR_BUSY.")
GONE_ERROR = native_error("Failed to submit USB transfer OUT Error code: LIBUSB_ERROR_NO_DEVICE.")
FIRMWARE_ERROR = native_error("Device firmware version incorrect. Please update by Flashy")


@dataclass
class Descriptor:
    serialNumber: str


@dataclass
class Hardware:
    """What is on the desk, and what a test does to it."""

    model: str = "DAVIS346"
    serial: str = "00000123"
    plugged: bool = True
    error: str = ""
    silent: bool = False
    brightness: int = 255
    clock_us: int = EPOCH_US
    zero_us: int = EPOCH_US  # of its counter, which a reset moves
    settings: dict = field(default_factory=dict)
    sent_events: int = 0
    sent_frames: int = 0
    user: object = None

    @property
    def readable_serial(self):
        return "" if self.error == DENIED_ERROR else self.serial


class Davis:
    SensorModel = REAL.SensorModel
    Davis346BiasCF = REAL.Davis346BiasCF
    Davis240BiasCF = REAL.Davis240BiasCF
    desk: ClassVar[list] = []

    @staticmethod
    def findDevices(filterBySerialNumber=""):
        return [Descriptor(each.readable_serial) for each in Davis.desk if each.plugged]

    def __init__(self, deviceToOpen):
        self._hardware = hardware = next(
            each for each in self.desk if each.readable_serial == deviceToOpen.serialNumber
        )
        if hardware.error or (hardware.user and hardware.user()):
            raise RuntimeError(hardware.error or BUSY_ERROR)
        hardware.user = weakref.ref(self)
        hardware.settings = {
            "auto": True,
            "exposure": timedelta(milliseconds=20),
            "interval": timedelta(0),
            "activity": 0,
            "refractory": 0,
        }
        self._due = time.monotonic()
        self._lost = False
        self._ticks = 0
        self._queues = {
            name: deque(maxlen=RING_PACKETS) for name in ("events", "frames", "imu", "triggers")
        }

    def _next(self, name):
        hardware = self._hardware
        while self.isRunning() and time.monotonic() >= self._due:
            self._due += PACKET_US / 1e6
            self._ticks += 1
            hardware.clock_us += PACKET_US
            if not hardware.silent:
                self._produce(hardware.clock_us)
        packet = self._queues[name].popleft() if self._queues[name] else None
        if packet is not None:
            hardware.sent_events += len(packet) if name == "events" else 0
            hardware.sent_frames += name == "frames"
        return packet

    def _produce(self, now_us):
        size = SIZES[self._hardware.model]
        store = dv.EventStore()
        events = random_events(EVENTS_PER_PACKET, now_us, now_us + PACKET_US, size, now_us)
        for event in events.tolist():
            store.push_back(*event)
        self._queues["events"].append(store)
        sampled = range(now_us, now_us + PACKET_US, 1000)
        self._queues["imu"].append([dv.IMU(time_us, *range(1, 11)) for time_us in sampled])
        if self._ticks * PACKET_US % PERIOD_US == 0:
            scene = self._hardware.brightness * texture()[: size[1], : size[0]]
            image = scene.clip(0, 255).astype(np.uint8)
            self._queues["frames"].append(
                dv.Frame(now_us, 5000, 0, 0, image, dv.FrameSource.SENSOR)
            )
            self._queues["triggers"].append([dv.Trigger(now_us, dv.TriggerType.APS_EXPOSURE_START)])

    def _set(self, name, value):
        self._get(name)
        self._hardware.settings[name] = value

    def _get(self, name):
        if not self.isRunning():
            raise RuntimeError(GONE_ERROR)
        if name in ("activity", "refractory") and self._hardware.model != "DAVIS346":
            raise RuntimeError(native_error(f"{name} filter feature not available."))
        return self._hardware.settings.get(name, (5, 255))

    def _bias_of(self, model, bias):
        if self._hardware.model != model:
            raise RuntimeError("Wrong sensor.")
        return bias.name

    def isRunning(self):
        self._lost |= not self._hardware.plugged
        return not self._lost

    def getSensorModel(self):
        return REAL.SensorModel.__members__[self._hardware.model]

    def getSerialNumber(self):
        return self._hardware.serial

    def getCameraName(self):
        return f"{self._hardware.model}_{self._hardware.serial}"

    def getTimestampOffset(self):
        return timedelta(microseconds=self._hardware.zero_us)

    def getEventResolution(self):
        return SIZES[self._hardware.model]

    def getNextEventBatch(self):
        return self._next("events")

    def getNextFrame(self):
        return self._next("frames")

    def getNextImuBatch(self):
        return self._next("imu")

    def getNextTriggerBatch(self):
        return self._next("triggers")

    def setAutoExposure(self, enabled):
        self._set("auto", enabled)

    def getAutoExposure(self):
        return self._get("auto")

    def setExposureDuration(self, exposureDurationUs):
        self._set("exposure", exposureDurationUs)

    def getExposureDuration(self):
        return self._get("exposure")

    def setFrameInterval(self, frameIntervalUs):
        self._set("interval", frameIntervalUs)

    def getFrameInterval(self):
        return self._get("interval")

    def setBackgroundActivityFilter(self, timeIn250us):
        self._set("activity", timeIn250us)

    def getBackgroundActivityFilter(self):
        return self._get("activity")

    def setRefractoryPeriodFilter(self, timeIn250us):
        self._set("refractory", timeIn250us)

    def getRefractoryPeriodFilter(self):
        return self._get("refractory")

    def setDavis346BiasCoarseFine(self, bias, coarse, fine):
        self._set(self._bias_of("DAVIS346", bias), (coarse, fine))

    def getDavis346BiasCoarseFine(self, bias):
        return self._get(self._bias_of("DAVIS346", bias))

    def setDavis240BiasCoarseFine(self, bias, coarse, fine):
        self._set(self._bias_of("DAVIS240C", bias), (coarse, fine))

    def getDavis240BiasCoarseFine(self, bias):
        return self._get(self._bias_of("DAVIS240C", bias))
