"""A stand-in for dv-processing's DAVIS class. It gives real dv objects, at a real pace."""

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
PERIOD_US, EVENTS_PER_FRAME = 40_000, 200
USB_ERROR = (
    "void open(): \nFailed to open USB device. "
    "This usually happens due to permissions\nStacktrace:\n 0# x"
)
FIRMWARE_ERROR = (
    "Device firmware version incorrect. Please update by following the Flashy documentation"
)


@dataclass
class Descriptor:
    serialNumber: str
    busNumber: int = 1
    devAddress: int = 2


@dataclass
class Hardware:
    """What is on the desk, and what a test does to it."""

    model: str = "DAVIS346"
    serial: str = "00000123"
    plugged: bool = True
    error: str = ""
    has_filters: bool = True
    silent: bool = False
    brightness: int = 255
    clock_us: int = EPOCH_US
    settings: dict = field(default_factory=dict)
    sent_events: int = 0
    sent_frames: int = 0
    user: object = None


class Davis:
    SensorModel, Davis346BiasCF, Davis240BiasCF = (
        REAL.SensorModel,
        REAL.Davis346BiasCF,
        REAL.Davis240BiasCF,
    )
    desk: ClassVar[list] = []

    @staticmethod
    def findDevices(filterBySerialNumber=""):
        return [Descriptor(each.serial) for each in Davis.desk if each.plugged]

    def __init__(self, deviceToOpen):
        self._hardware = hardware = next(
            each for each in self.desk if each.serial == deviceToOpen.serialNumber
        )
        if hardware.error or (hardware.user and hardware.user()):
            raise RuntimeError(hardware.error or USB_ERROR)
        hardware.user = weakref.ref(self)
        hardware.settings = {
            "auto": True,
            "exposure": timedelta(milliseconds=5),
            "interval": timedelta(milliseconds=40),
            "activity": 8,
            "refractory": 0,
        }
        self._due, self._lost = time.monotonic(), False
        self._queues = {name: deque(maxlen=256) for name in ("events", "frames", "imu", "triggers")}

    def _next(self, name):
        hardware = self._hardware
        while self.isRunning() and time.monotonic() >= self._due:
            self._due += PERIOD_US / 1e6
            hardware.clock_us += PERIOD_US
            if not hardware.silent:
                self._produce(hardware.clock_us)
        packet = self._queues[name].popleft() if self._queues[name] else None
        if packet is not None:
            hardware.sent_events += len(packet) if name == "events" else 0
            hardware.sent_frames += name == "frames"
        return packet

    def _produce(self, now_us):
        (width, height), store = SIZES[self._hardware.model], dv.EventStore()
        for event in random_events(
            EVENTS_PER_FRAME, now_us, now_us + PERIOD_US, (width, height), now_us
        ).tolist():
            store.push_back(*event)
        image = (
            (self._hardware.brightness * texture()[:height, :width]).clip(0, 255).astype(np.uint8)
        )
        self._queues["events"].append(store)
        self._queues["frames"].append(dv.Frame(now_us, 5000, 0, 0, image, dv.FrameSource.SENSOR))
        self._queues["imu"].append([dv.IMU(now_us, *range(1, 11))])
        self._queues["triggers"].append([dv.Trigger(now_us, dv.TriggerType.APS_EXPOSURE_START)])

    def _set(self, name, value):
        if name in ("activity", "refractory") and not self._hardware.has_filters:
            raise RuntimeError("This feature is not available on this board.")
        self._hardware.settings[name] = value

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
        return self._hardware.settings["auto"]

    def setExposureDuration(self, exposureDurationUs):
        self._set("exposure", exposureDurationUs)

    def getExposureDuration(self):
        return self._hardware.settings["exposure"]

    def setFrameInterval(self, frameIntervalUs):
        self._set("interval", frameIntervalUs)

    def getFrameInterval(self):
        return self._hardware.settings["interval"]

    def setBackgroundActivityFilter(self, timeIn250us):
        self._set("activity", timeIn250us)

    def getBackgroundActivityFilter(self):
        return self._hardware.settings["activity"]

    def setRefractoryPeriodFilter(self, timeIn250us):
        self._set("refractory", timeIn250us)

    def getRefractoryPeriodFilter(self):
        return self._hardware.settings["refractory"]

    def setDavis346BiasCoarseFine(self, bias, coarse, fine):
        self._set(self._bias_of("DAVIS346", bias), (coarse, fine))

    def getDavis346BiasCoarseFine(self, bias):
        return self._hardware.settings.get(self._bias_of("DAVIS346", bias), (4, 39))

    def setDavis240BiasCoarseFine(self, bias, coarse, fine):
        self._set(self._bias_of("DAVIS240C", bias), (coarse, fine))

    def getDavis240BiasCoarseFine(self, bias):
        return self._hardware.settings.get(self._bias_of("DAVIS240C", bias), (4, 39))
